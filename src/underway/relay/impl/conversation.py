"""This module follows what one client and its engine say to each other. It does no input or output."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from functools import partial

from underway.relay.impl import cursors
from underway.relay.impl.commands import (
    BLOCKING,
    DATALESS,
    READS,
    SCANS,
    STREAMING,
    SUBSCRIPTIONS,
    Blocking,
    hello_options,
    with_sealed,
)
from underway.relay.impl.replies import SWALLOW, Edit, Note, Replies
from underway.relay.impl.requests import NOISE, REST, Requests, words_of
from underway.relay.impl.resp import pack
from underway.relay.impl.scripts import Scripts
from underway.relay.impl.state import State

WATCH_S = 0.1
"""A hold lets a WATCH run on for this long after it was sent."""

_MOST_QUEUED_BYTES = 1024 * 1024
_MOST_NOTED_BYTES = 4 * 1024 * 1024
_LONGEST_SETTING = 4096
_CLIENT_SETTINGS = b"SETNAME", b"NO-EVICT", b"NO-TOUCH", b"CAPA", b"IMPORT-SOURCE"
_LAST_ENTRY = re.compile(rb"\*1\r\n\*2\r\n\$\d+\r\n(\d+-\d+)\r\n").match
_DEMOTED = b"-UNBLOCKED force unblock from blocking operation, instance state changed"
_ENDS_A_TRANSACTION = b"EXEC", b"DISCARD", b"RESET", b"QUIT"
_SCRIPTS = b"EVAL", b"EVAL_RO", b"EVALSHA", b"EVALSHA_RO", b"SCRIPT"
_STATELESS = frozenset((*_SCRIPTS, *BLOCKING, *SCANS, *DATALESS, b"FLUSHALL", b"FUNCTION"))


class Gate(IntEnum):
    """This says which commands may go to the engine."""

    SHUT = 0
    DRAINING = 1
    """A command or a transaction that could not move may be finished."""
    OPEN = 2


@dataclass
class Shared:
    """All conversations of one Service share this."""

    key: str
    scripts: Scripts = field(default_factory=Scripts)
    flushes: int = 0
    """This counts FLUSHALLs, which can reset the engine's count of changes."""


class Conversation:
    def __init__(self, shared: Shared, now: Callable[[], float] = time.monotonic) -> None:
        self.requests = Requests()
        self.replies = Replies()
        self.state = State()
        self.refused = False
        """The new engine has not taken the session's state."""
        self._shared = shared
        self._now = now
        self._pinned = False
        self._tag = 0
        self._restored_at = 0
        self._client_id: bytes | None = None
        self._blocked: Blocking | None = None
        self._parked = self._unblocking = False
        self._queued: list[bytes] | None = None
        self._queued_bytes = self._multi_number = 0
        self._watched_at: float | None = None
        self._watch_lost = False

    @property
    def quiet(self) -> bool:
        """No command is in doubt."""
        return self.replies.quiet and not self.requests.midway

    @property
    def idle(self) -> bool:
        """The client waits for nothing, and is in no transaction."""
        return self.quiet and not self.has_more and self._queued is None and self._watched_at is None

    @property
    def movable(self) -> bool:
        return self.quiet and not (self._pinned or self._must_finish_transaction())

    @property
    def settled(self) -> bool:
        """A hold has nothing more to wait for."""
        return (self.quiet and not self._runs_on()) or not self.replies.followed

    @property
    def restored(self) -> bool:
        return self.replies.answered >= self._restored_at

    @property
    def has_more(self) -> bool:
        return self._parked or self.requests.waiting > 0

    @property
    def blocked(self) -> bool:
        return self._blocked is not None

    @property
    def awaits_reply(self) -> bool:
        """A whole command has been sent that the engine is known to answer."""
        return self.replies.followed and self.replies.sent - self.replies.answered > self.requests.midway

    def let_everything_through(self) -> None:
        """A client that reads only after it has sent everything must not be kept from sending."""
        if self.replies.noted_bytes > _MOST_NOTED_BYTES:
            self.replies.lose_track()

    def id_to_unblock(self) -> bytes | None:
        """Return the session's id if it waits in the engine. An UNBLOCKED error is then ours to swallow."""
        if not (self._blocked and self._client_id) or self._parked:
            return None
        self._unblocking = True
        return self._client_id

    def begin(self, tag: int) -> bytes:
        """Return what to send first on a new connection. The conversation must be `movable`."""
        self._tag, self._client_id, self._unblocking = tag, None, False
        self._watch_lost |= self._watched_at is not None
        self._watched_at = None
        commands = [*self.state.commands(self._shared.key), *((each, 1) for each in self._queued or ())]
        for _, frames in commands:
            self.replies.expect(Note(self._on_restored, frames=partial(int, frames)))
        self._restored_at = self.replies.sent
        return b"".join(command for command, _ in commands)

    def to_engine(self, gate: Gate) -> bytes:
        requests, replies = self.requests, self.replies
        if replies.answered < self._restored_at:
            return b""
        out = []
        if self._parked and self._blocked and gate is Gate.OPEN:
            self._parked = False
            out.append(self._block(self._blocked, self._blocked.again(self._now())))
        while requests.waiting and (gate is Gate.OPEN or (gate is Gate.DRAINING and self._runs_on())):
            if self._blocked:
                # The engine would not run these yet, and the blocked command can move only if it is the last.
                if self._parked or not requests.full:
                    break
                self._blocked = None
            if (replies.noted_bytes > _MOST_NOTED_BYTES and replies.followed) or not (
                taken := requests.take()
            ):
                break
            name, command = taken
            if name in _SPECIAL or self._queued is not None:
                command = self._special(name, command)
            else:
                replies.sent += 1
                if name not in READS:
                    replies.last_write = replies.sent
            out.append(command)
        return b"".join(out)

    def _runs_on(self) -> bool:
        watching = self._watched_at is not None and self._now() < self._watched_at + WATCH_S
        return (watching or self.requests.midway or self._must_finish_transaction()) and not self._blocked

    def _must_finish_transaction(self) -> bool:
        """Tell whether a transaction is open that could not be queued again with the same result."""
        spoilt = self._queued_bytes > _MOST_QUEUED_BYTES or self.replies.last_error >= self._multi_number
        return self._queued is not None and spoilt

    def _special(self, name: bytes, command: bytes) -> bytes:
        if name == REST:
            return command
        whole = not self.requests.midway
        if self._queued is not None and name not in _ENDS_A_TRANSACTION:
            self._queued_bytes += len(command) if whole else _MOST_QUEUED_BYTES + 1
            if self._queued_bytes <= _MOST_QUEUED_BYTES:
                self._queued.append(command)
            if name not in _SPECIAL or name in (*BLOCKING, *DATALESS, b"MULTI", b"WATCH", b"UNWATCH"):
                return self._plain(command)
            # A setting would take effect only with the EXEC, if at all.
            self._pinned |= name not in _STATELESS
            if name in SUBSCRIPTIONS or name == b"HELLO":
                self.replies.lose_track()
        if name == NOISE or not (whole or name in _STATELESS):
            return self._unfollowed([], command)
        try:
            words = words_of(command) if whole and name not in DATALESS else [name]
        except ValueError:
            return self._unfollowed([], command)
        if words[0].upper() != name:
            return self._plain(command)
        return _SPECIAL[name](self, [name, *words[1:]], command)

    def _plain(self, command: bytes) -> bytes:
        self.replies.sent += 1
        self.replies.last_write = self.replies.sent
        return command

    def _on_success(self, command: bytes, then: Callable[[], object]) -> bytes:
        def on_reply(head: bytes) -> None:
            if not head.startswith(b"-"):
                then()
                self._note_listening()

        self.replies.expect(Note(on_reply, size=len(command)))
        return command

    def _note_listening(self) -> None:
        self.replies.arrays_may_be_messages = self.state.listening and self.state.protocol == 2

    def _on_restored(self, head: bytes) -> Edit:
        self.refused |= head.startswith(b"-")
        return SWALLOW

    def _dataless(self, _: list[bytes], command: bytes) -> bytes:
        self.replies.expect(Note())
        return command

    def _unfollowed(self, _: list[bytes], command: bytes) -> bytes:
        self.replies.lose_track()
        return self._plain(command)

    def _quit(self, words: list[bytes], command: bytes) -> bytes:
        self._pinned = True
        return self._dataless(words, command)

    def _flush_all(self, _: list[bytes], command: bytes) -> bytes:
        self._shared.flushes += 1
        return self._plain(command)

    def _log_in(self, words: list[bytes]) -> None:
        self.state.login = [b"AUTH", *words]
        self.requests.trust()

    def _auth(self, words: list[bytes], command: bytes) -> bytes:
        if len(words) not in (2, 3):
            return self._dataless(words, command)
        return self._on_success(with_sealed(words, -1, self._shared.key), partial(self._log_in, words[1:]))

    def _hello(self, words: list[bytes], command: bytes) -> bytes:
        options = hello_options(words)

        def greeted() -> None:
            self.state.protocol = int(words[1]) if words[1:] else self.state.protocol
            if at := options.get(b"AUTH"):
                self._log_in(words[at - 1 : at + 1])
            if at := options.get(b"SETNAME"):
                self._remember(b"SETNAME", pack(b"CLIENT", b"SETNAME", words[at]))

        if at := options.get(b"AUTH"):
            command = with_sealed(words, at, self._shared.key)
        return self._on_success(command, greeted)

    def _remember(self, setting: bytes, command: bytes) -> None:
        if len(command) > _LONGEST_SETTING:
            self._pinned = True
        else:
            self.state.settings[setting] = command

    def _select(self, words: list[bytes], command: bytes) -> bytes:
        return self._on_success(command, partial(self._remember, words[0], command))

    def _client(self, words: list[bytes], command: bytes) -> bytes:
        verb, argument, *_ = *(word.upper() for word in words[1:3]), b"", b""
        if verb == b"REPLY" and argument != b"ON":
            return self._unfollowed(words, command)
        if verb == b"SETINFO" or verb in _CLIENT_SETTINGS:
            setting = argument if verb == b"SETINFO" else verb
            return self._on_success(command, partial(self._remember, setting, command))
        # No other engine knows which keys the client has cached.
        self._pinned |= verb == b"TRACKING" and argument == b"ON"
        return self._dataless(words, command)

    def _reset(self, words: list[bytes], command: bytes) -> bytes:
        if len(words) == 1:
            self._end_transaction()
        return self._on_success(command, self.state.reset)

    def _multi(self, words: list[bytes], command: bytes) -> bytes:
        if len(words) == 1:
            self._queued, self._queued_bytes, self._multi_number = [command], 0, self.replies.sent + 1
        return self._dataless(words, command)

    def _end_transaction(self) -> None:
        self._queued, self._watched_at, self._watch_lost = None, None, False

    def _exec(self, _: list[bytes], command: bytes) -> bytes:
        if self._queued is None:
            return self._plain(command)
        watch_lost = self._watch_lost
        self._end_transaction()
        if not watch_lost:
            return self._plain(command)
        # Nobody has watched the keys since the move, so the client is told that they have changed.
        self.replies.expect(
            Note(lambda _: (SWALLOW[0], b"*-1\r\n" if self.state.protocol == 2 else b"_\r\n"))
        )
        return pack(b"DISCARD")

    def _discard(self, words: list[bytes], command: bytes) -> bytes:
        if self._queued is not None and len(words) == 1:
            self._end_transaction()
        return self._dataless(words, command)

    def _watch(self, words: list[bytes], command: bytes) -> bytes:
        if self._watched_at is None:
            self._watched_at = self._now()
        return self._dataless(words, command)

    def _unwatch(self, words: list[bytes], command: bytes) -> bytes:
        if len(words) == 1:
            self._end_transaction()
        return self._dataless(words, command)

    def _subscription(self, words: list[bytes], command: bytes) -> bytes:
        (kind, adds), channels = SUBSCRIPTIONS[words[0]], words[1:]
        changes = [self.state.subscribe if adds else self.state.unsubscribe]

        def on_reply(head: bytes) -> None:
            if changes and not head.startswith(b"-"):
                changes.pop()(kind, channels)
                self._note_listening()

        if self.state.overfull:
            return self._unfollowed(words, command)
        self._pinned |= adds and b"__redis__:invalidate" in channels
        frames = lambda: len(channels) or self.state.subscriptions(kind) or 1  # noqa: E731
        self.replies.expect(Note(on_reply, frames=frames, size=len(command)))
        return command

    def _script(self, words: list[bytes], command: bytes) -> bytes:
        scripts = self._shared.scripts
        match words if self.state.login else []:
            case [b"EVALSHA" | b"EVALSHA_RO", sha, *_]:
                scripts.used(sha)
            case [b"EVAL" | b"EVAL_RO", body, *_]:
                scripts.saw(body)
            case [b"SCRIPT", verb, body] if verb.upper() == b"LOAD":
                scripts.saw(body)
            case [b"SCRIPT", verb, *_] if verb.upper() == b"FLUSH":
                return self._on_success(command, scripts.forget)
        if words[0] != b"SCRIPT":
            return self._plain(command)
        debugs = [word.upper() for word in words[1:2]] == [b"DEBUG"]
        return self._unfollowed(words, command) if debugs else self._dataless(words, command)

    def _function(self, words: list[bytes], command: bytes) -> bytes:
        # The barrier gets no answer until a function that keeps the engine busy has been killed.
        killing = len(words) == 2 and words[1].upper() in (b"KILL", b"STATS")
        return self._dataless(words, command) if killing else self._plain(command)

    def _scan(self, words: list[bytes], command: bytes) -> bytes:
        at = SCANS[words[0]]
        if self._tag and at < len(words) and cursors.is_foreign(words[at], self._tag):
            command = pack(*words[:at], b"0", *words[at + 1 :])
        on_reply = partial(cursors.tagged, tag=self._tag) if self._tag else None
        self.replies.expect(Note(on_reply, shows_data=True))
        return command

    def _blocking(self, words: list[bytes], command: bytes) -> bytes:
        blocking = Blocking.of(words[0], words, self._now()) if self.replies.followed else None
        if blocking is None:
            return self._plain(command)
        # Another engine would take `$` for a later entry, and the client would miss those in between.
        questions = b""
        for at, stream in blocking.latest.items():
            self.replies.expect(Note(partial(_on_last_entry, blocking, at)))
            questions += pack(b"XREVRANGE", stream, b"+", b"-", b"COUNT", b"1")
        return questions + self._block(blocking, command)

    def _block(self, blocking: Blocking, command: bytes) -> bytes:
        question = b""
        if not self._client_id:
            self.replies.expect(Note(self._on_client_id))
            question = pack(b"CLIENT", b"ID")
        self._blocked = blocking
        self.replies.expect(Note(partial(self._on_unblocked, blocking), shows_data=True, size=len(command)))
        self.replies.last_write = self.replies.sent
        return question + command

    def _on_client_id(self, head: bytes) -> Edit:
        self._client_id = head[1 : head.index(b"\r")] if head.startswith(b":") else None
        return SWALLOW

    def _on_unblocked(self, blocking: Blocking, head: bytes) -> Edit | None:
        if self._blocked is not blocking:
            return None
        self._parked = head.startswith(_DEMOTED) or (
            self._unblocking and head.startswith(b"-UNBLOCKED client")
        )
        self._blocked = blocking if self._parked else None
        return SWALLOW if self._parked else None


def _on_last_entry(blocking: Blocking, at: int, head: bytes) -> Edit:
    if entry := _LAST_ENTRY(head):
        blocking.words[at] = entry[1]
    elif head.startswith(b"*0\r\n"):
        blocking.words[at] = b"0-0"
    return SWALLOW


_SPECIAL: dict[bytes, Callable[[Conversation, list[bytes], bytes], bytes]] = {
    b"AUTH": Conversation._auth,
    b"HELLO": Conversation._hello,
    b"SELECT": Conversation._select,
    b"CLIENT": Conversation._client,
    b"RESET": Conversation._reset,
    b"QUIT": Conversation._quit,
    b"MULTI": Conversation._multi,
    b"EXEC": Conversation._exec,
    b"DISCARD": Conversation._discard,
    b"WATCH": Conversation._watch,
    b"UNWATCH": Conversation._unwatch,
    b"FUNCTION": Conversation._function,
    b"FLUSHALL": Conversation._flush_all,
    **dict.fromkeys(SUBSCRIPTIONS, Conversation._subscription),
    **dict.fromkeys(_SCRIPTS, Conversation._script),
    **dict.fromkeys(SCANS, Conversation._scan),
    **dict.fromkeys(BLOCKING, Conversation._blocking),
    **dict.fromkeys(DATALESS, Conversation._dataless),
    **dict.fromkeys((*STREAMING, REST, NOISE), Conversation._unfollowed),
}
