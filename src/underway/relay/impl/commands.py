"""This module holds what the relay knows of Valkey's commands. Any other is taken for a plain write."""

import re
from dataclasses import dataclass
from typing import Self

from underway.drivers.valkey.barrier import sealed
from underway.relay.impl.resp import pack

READS = frozenset(
    b"""
    BITCOUNT BITFIELD_RO BITPOS DBSIZE DUMP EXISTS EXPIRETIME FCALL_RO GEODIST GEOHASH GEOPOS GEOSEARCH GET
    GETBIT GETRANGE HEXISTS HGET HGETALL HKEYS HLEN HMGET HRANDFIELD HSTRLEN HTTL HVALS KEYS LCS LINDEX LLEN
    LPOS LRANGE MEMORY MGET OBJECT PEXPIRETIME PTTL PUBSUB RANDOMKEY SCARD SDIFF SINTER SINTERCARD SISMEMBER
    SMEMBERS SMISMEMBER SORT_RO SRANDMEMBER STRLEN SUNION TTL TYPE XINFO XLEN XPENDING XRANGE XREVRANGE ZCARD
    ZCOUNT ZDIFF ZINTER ZLEXCOUNT ZMSCORE ZRANDMEMBER ZRANGE ZRANGEBYLEX ZRANGEBYSCORE ZRANK ZREVRANGE
    ZREVRANGEBYLEX ZREVRANGEBYSCORE ZREVRANK ZSCORE ZUNION
    """.split()
)
"""These change nothing, so the barrier first looks whether there is anything to confirm."""
DATALESS = frozenset(b"COMMAND CONFIG ECHO INFO LATENCY PING ROLE SLOWLOG TIME".split())
"""Their replies show no data, and so never wait."""
STREAMING = frozenset(b"MONITOR PSYNC REPLCONF SYNC".split())
"""After one of these, replies no longer match commands."""
SCANS = {b"SCAN": 1, b"HSCAN": 2, b"SSCAN": 2, b"ZSCAN": 2}
"""The cursor is that word of the command."""
SUBSCRIPTIONS = {
    prefix + verb: (prefix + b"SUBSCRIBE", verb == b"SUBSCRIBE")
    for prefix in (b"", b"P", b"S")
    for verb in (b"SUBSCRIBE", b"UNSUBSCRIBE")
}
"""This has each command's kind of subscription, and whether it adds to those."""

_TIMEOUT_WORDS = {b"BLMPOP": 1, b"BZMPOP": 1} | dict.fromkeys(
    b"BLPOP BRPOP BLMOVE BRPOPLPUSH BZPOPMIN BZPOPMAX".split(), -1
)
BLOCKING = frozenset((*_TIMEOUT_WORDS, b"XREAD", b"XREADGROUP"))
_LONGEST_TIMEOUT_S = 1e15
_OPTION_WORDS = {b"GROUP": 3, b"NOACK": 1}

MESSAGE = re.compile(rb"[*>]\d\r\n\$\d+\r\n(?:[ps]?message|invalidate|tracking-redir-broken)\r\n").match
REFUSALS = (
    b"-NOREPLICAS Not enough good replicas to write.\r\n",
    b"-NOAUTH Authentication required.\r\n",
    b"-EXECABORT Transaction discarded because of",
    b"-BUSY Valkey is busy running",
    b"-BUSY Redis is busy running",
)
"""The engine gives these in place of running a command."""


@dataclass
class Blocking:
    """This is a command that waits in the engine. It can be sent again, with what is left of its timeout."""

    words: list[bytes]
    timeout_word: int
    in_ms: bool
    ends_at: float | None
    latest: dict[int, bytes]
    """These words are `$`, which stands for the last entry of that stream."""

    @classmethod
    def of(cls, name: bytes, words: list[bytes], now: float) -> Self | None:
        """Return None for a command that will not wait, or that the engine will refuse."""
        latest, timeout_word = {}, _TIMEOUT_WORDS.get(name, 0)
        in_ms = not timeout_word
        try:
            if in_ms:
                at = 1
                while (option := words[at].upper()) != b"STREAMS":
                    timeout_word = at + 1 if option == b"BLOCK" else timeout_word
                    at += _OPTION_WORDS.get(option, 2)
                streams = (len(words) - at) // 2
                ids = range(len(words) - streams, len(words))
                latest = {each: words[each - streams] for each in ids if words[each] == b"$"}
            timeout_s = float(words[timeout_word]) / (1000 if in_ms else 1)
        except (IndexError, ValueError):
            return None
        if not 0 <= timeout_s < _LONGEST_TIMEOUT_S:
            return None
        return cls(words, timeout_word, in_ms, now + timeout_s if timeout_s else None, latest)

    def again(self, now: float) -> bytes:
        if self.ends_at is not None:
            left_ms = max(1, round((self.ends_at - now) * 1000))
            self.words[self.timeout_word] = b"%d" % left_ms if self.in_ms else b"%.3f" % (left_ms / 1000)
        return pack(*self.words)


def hello_options(words: list[bytes]) -> dict[bytes, int]:
    """Map each option of a HELLO to the position of its last word."""
    found, at = {}, 2
    while at < len(words):
        option = words[at].upper()
        # The engine might count the words otherwise, and quote a sealed password in its error.
        if option not in (b"AUTH", b"SETNAME"):
            return {}
        at += 3 if option == b"AUTH" else 2
        if at <= len(words):
            found[option] = at - 1
    return found


def with_sealed(words: list[bytes], password_word: int, key: str) -> bytes:
    words = words.copy()
    words[password_word] = sealed(key, words[password_word])
    return pack(*words)
