"""However the bytes are cut, the relay finds the same commands and replies."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from underway.drivers.valkey.barrier import sealed
from underway.relay.impl.commands import Blocking
from underway.relay.impl.conversation import Conversation, Gate, Shared
from underway.relay.impl.replies import Needs
from underway.relay.impl.requests import words_of
from underway.relay.impl.resp import pack
from underway.relay.impl.scripts import Scripts

seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)
TRICKY = st.sampled_from([b"", b"\r\n", b"*2\r\n$4\r\nAUTH\r\n$1\r\nx\r\n", b"message", b"-ERR", b"x" * 300])
WORDS = st.binary(max_size=20) | TRICKY
BULKS = WORDS.map(lambda word: b"$%d\r\n%b\r\n" % (len(word), word))
SCALARS = BULKS | st.sampled_from(
    [
        b"+OK\r\n",
        b":-1\r\n",
        b"_\r\n",
        b"$-1\r\n",
        b"*-1\r\n",
        b"-ERR no\r\n",
        b",1.5\r\n",
        b"|1\r\n+a\r\n:1\r\n#t\r\n",
    ]
)
REPLIES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=3).flatmap(
        lambda each: st.sampled_from(
            [b"*%d\r\n%b" % (len(each), b"".join(each)), b"%%%d\r\n%b" % (len(each), b"".join(each) * 2)]
        )
    ),
    max_leaves=8,
)


def pieces(data, draw):
    cuts = sorted(draw(st.sets(st.integers(0, len(data)), max_size=12)) | {0, len(data)})
    return [data[start:end] for start, end in itertools.pairwise(cuts)]


def said(conversation, *chunks):
    out = b""
    for chunk in chunks:
        conversation.requests.feed(chunk)
        out += conversation.to_engine(Gate.OPEN)
    return out


@seeded
@given(
    st.lists(st.tuples(st.sampled_from([b"SET", b"get", b"Ping", b"AUTH"]), WORDS, REPLIES), min_size=1),
    st.data(),
)
def test_only_passwords_change_and_the_session_is_quiet_only_at_the_end(exchanges, data):
    conversation = Conversation(Shared("key"))
    commands = b"".join(pack(name, word) for name, word, _ in exchanges)
    wanted = b"".join(
        pack(name, sealed("key", word) if name == b"AUTH" else word) for name, word, _ in exchanges
    )
    assert said(conversation, *pieces(commands, data.draw)) == wanted
    replies, heard = b"".join(reply for *_, reply in exchanges), b""
    for piece in pieces(replies, data.draw):
        assert not conversation.quiet
        heard += conversation.replies.read(piece)[0]
    assert heard == replies and conversation.movable


@seeded
@given(REPLIES, REPLIES, st.data())
def test_the_relays_own_questions_never_reach_the_client(first, last, data):
    conversation = Conversation(Shared("key"))
    said(conversation, pack(b"GET", b"k") + pack(*b"XREAD BLOCK 0 STREAMS s $".split()))
    stream = first + b"*1\r\n*2\r\n$3\r\n7-1\r\n" + pack(b"f", b"v" * 200) + b":42\r\n" + last
    assert b"".join(conversation.replies.read(each)[0] for each in pieces(stream, data.draw)) == first + last
    assert conversation.movable


@pytest.mark.parametrize(
    ("commands", "reply", "needs"),
    [
        (["PING"], b"+PONG\r\n", Needs.NOTHING),
        (["GET k"], b"$-1\r\n", Needs.LOOK),
        (["SET k v"], b"+OK\r\n", Needs.CONFIRMATION),
        (["SET k v"], b"-NOREPLICAS Not enough good replicas to write.\r\n", Needs.NOTHING),
        (["EVAL x 0"], b"-ERR after a write\r\n", Needs.CONFIRMATION),
        (["EVAL x 0"], b"-BUSY lock held\r\n", Needs.CONFIRMATION),
        (["JSON.SET k v"], b"+OK\r\n", Needs.CONFIRMATION),
        (["PING", "INCR n"], b"+PONG\r\n:1\r\n", Needs.CONFIRMATION),
        (
            ["MULTI", "INCR n", "PING", "EXEC"],
            b"+OK\r\n+QUEUED\r\n+QUEUED\r\n*2\r\n:1\r\n+PONG\r\n",
            Needs.CONFIRMATION,
        ),
        (["CLIENT REPLY SKIP", "PING", "INCR n"], b":1\r\n", Needs.CONFIRMATION),
        ([], pack(b"surprise"), Needs.LOOK),
    ],
)
def test_what_a_reply_waits_for(commands, reply, needs):
    conversation = Conversation(Shared("key"))
    said(conversation, *(pack(*each.encode().split()) for each in commands))
    assert conversation.replies.read(reply) == (reply, needs)


def test_a_command_of_any_size_passes_in_bounded_pieces():
    conversation, command = Conversation(Shared("key")), pack(b"SET", b"k", b"v" * 3_000_000)
    out = b""
    for start in range(0, len(command), 10_000):
        out += said(conversation, command[start : start + 10_000])
        assert conversation.requests.waiting <= 64 * 1024
    assert out == command and conversation.replies.sent == 1 and not conversation.requests.midway


@pytest.mark.parametrize("noise", [b"*x\r\n", b"*1\r\n$abc\r\n", b'GET "k\r\n', b"x" * 70_000])
def test_noise_goes_to_the_engine_and_no_later_password_is_sealed(noise):
    conversation, login = Conversation(Shared("key")), pack(b"AUTH", b"secret")
    assert said(conversation, noise, login) == noise + login
    assert not conversation.movable


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (b"  set  k v\r\n", [b"set", b"k", b"v"]),
        (b'AUTH "a b\\"\\x41\\n"\n', [b"AUTH", b'a b"A\n']),
        (b"AUTH 'it\\'s' \"\"\n", [b"AUTH", b"it's", b""]),
    ],
)
def test_a_typed_line_is_split_as_the_engine_would(line, words):
    assert words_of(line) == words


@pytest.mark.parametrize(
    ("command", "later"),
    [
        ("BLPOP a b 5", "BLPOP a b 3.000"),
        ("BRPOP a 0", "BRPOP a 0"),
        ("BLMPOP 1 1 a LEFT", "BLMPOP 0.001 1 a LEFT"),
        (
            "XREADGROUP GROUP block streams NOACK BLOCK 2500 STREAMS s >",
            "XREADGROUP GROUP block streams NOACK BLOCK 500 STREAMS s >",
        ),
        ("XREAD COUNT 1 STREAMS s 0", None),
        ("BLPOP a soon", None),
        ("BLPOP a nan", None),
    ],
)
def test_a_blocked_command_is_sent_again_with_what_is_left_of_its_timeout(command, later):
    words = command.encode().split()
    blocking = Blocking.of(words[0], words, now=10)
    assert (blocking and blocking.again(now=12)) == (later and pack(*later.encode().split()))


def test_the_scripts_that_were_used_last_are_kept():
    scripts = Scripts()
    for number in range(20):
        scripts.saw(b"first")
        scripts.saw(b"%d" % number * (1 << 20))
    assert b"first" in scripts.bodies.values() and sum(map(len, scripts.bodies.values())) <= 8 << 20


@pytest.mark.parametrize(
    "command",
    [
        b"*2\r\n$4\r\nAUTH\r\n$-7\r\n",
        b"*2\r\n$4\r\nAUTH\r\n:1\r\n",
        pack(b"HELLO", b"3", b"AUTH\0", b"u", b"x", b"AUTH\0", b"AUTH", b"y", b"secret"),
    ],
)
def test_a_login_that_the_engine_would_read_otherwise_passes_as_it_is(command):
    assert said(Conversation(Shared("key")), command) == command


@pytest.mark.parametrize("asked", [False, True])
def test_a_command_that_a_demotion_has_unblocked_is_sent_again(asked):
    conversation, command = Conversation(Shared("key")), pack(b"BLPOP", b"jobs", b"0")
    said(conversation, command)
    conversation.replies.read(b":42\r\n")
    assert not asked or conversation.id_to_unblock() == b"42"
    error = (
        b"-UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)\r\n"
    )
    assert conversation.replies.read(error)[0] == b"" and conversation.movable
    assert conversation.to_engine(Gate.OPEN) == command
