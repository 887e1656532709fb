"""A session is one client's connection, with the connection to its present engine."""

import asyncio
import contextlib
from typing import Protocol, cast

from underway.core import Unavailable
from underway.relay.impl.barrier import Barrier
from underway.relay.impl.conversation import Conversation, Gate
from underway.relay.impl.replies import Needs

_MOST_HELD_BYTES = 1024 * 1024
_MOST_UNSENT_BYTES = 1024 * 1024
_FLUSH_S = 60.0


class Way(Protocol):
    """A way leads to one process of one engine."""

    gate: Gate
    barrier: Barrier
    sessions: set["Session"]
    tag: int

    async def connect(self, upstream: "Upstream") -> None: ...


class Host(Protocol):
    """This is a session's view of its Service."""

    hold_s: float
    stirred: asyncio.Event
    """This is set when a session gets further while its gate is not open."""
    leaving: bool

    @property
    def holding(self) -> bool: ...

    def join(self, session: "Session") -> None: ...

    def leave(self, session: "Session") -> None: ...

    def way(self) -> Way | None:
        """Return where a session may connect now."""


class Session(asyncio.Protocol):
    def __init__(self, host: Host, conversation: Conversation) -> None:
        self.conversation = conversation
        self.way: Way | None = None
        self._host = host
        self._dialling: asyncio.Task[None] | None = None
        self._dialled: Upstream | None = None
        self._upstream: Upstream | None = None
        self._fresh: list[bytes] = []
        self._covered: list[bytes] = []
        self._held_bytes = 0
        self._holds_write = self._has_been_served = False
        self._expiry: asyncio.TimerHandle | None = None
        self._client_paused = self._client_slow = self.closed = False
        self.abandoned = False
        """The client will send no more, and may be gone."""

    @property
    def holds(self) -> bool:
        return bool(self._fresh or self._covered)

    @property
    def may_write(self) -> bool:
        return self._holds_write or self.conversation.replies.may_write

    @property
    def waits(self) -> bool:
        """The session needs an engine now."""
        return self.conversation.has_more or self.conversation.state.listening

    @property
    def attached(self) -> bool:
        """The engine has the session's state."""
        return self._upstream is not None and self.conversation.restored

    @property
    def hears(self) -> bool:
        """The engine may yet send something."""
        return self._upstream is not None and not self._upstream.ended

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._client = cast(asyncio.Transport, transport)
        self._client.set_write_buffer_limits(_MOST_UNSENT_BYTES)
        self._host.join(self)

    def data_received(self, data: bytes) -> None:
        self.conversation.requests.feed(data)
        self.pump()

    def eof_received(self) -> bool:
        self._take_leave()
        return not self._client.get_extra_info("sslcontext")

    def connection_lost(self, exc: Exception | None) -> None:
        self._client_slow = False
        self._take_leave()

    def pause_writing(self) -> None:
        self._client_slow = True
        self._throttle_engine()
        asyncio.get_running_loop().call_soon(self.pump)

    def resume_writing(self) -> None:
        self._client_slow = False
        self._throttle_engine()

    def pump(self) -> None:
        """Send on what may go, and connect if that is needed."""
        if self.closed:
            return
        conversation, way, upstream = self.conversation, self.way, self._upstream
        if way and upstream and not upstream.ended:
            if self._client_slow:
                conversation.let_everything_through()
            if commands := conversation.to_engine(way.gate):
                upstream.transport.write(commands)
            if way.gate is not Gate.OPEN or self._expiry:
                self._mind_the_hold()
        else:
            if way is None and self.waits:
                self.attach()
            self._mind_the_hold()
        if self.abandoned:
            self._end_if_answered()
        elif (conversation.requests.full or bool(upstream and upstream.slow)) != self._client_paused:
            self._client_paused = not self._client_paused
            (self._client.pause_reading if self._client_paused else self._client.resume_reading)()

    def attach(self) -> asyncio.Task[None] | None:
        if self.way is None and not self.closed and (way := self._host.way()):
            self.way = way
            way.sessions.add(self)
            self._dialled = Upstream(self)
            self._dialling = asyncio.create_task(self._dial(way, self._dialled))
        return self._dialling

    def part(self, inherited: bool = False) -> None:
        """Leave the engine, or close if that cannot be done unnoticed.

        `inherited` says that the next active has all that this engine has applied.
        """
        if inherited:
            self._write(self._covered + self._fresh)
            self._fresh, self._covered, self._held_bytes, self._holds_write = [], [], 0, False
        # A subscriber that was not reading may have left messages behind in the engine.
        behind = self.conversation.state.listening and self._upstream is not None and self._upstream.paused
        if self.holds or behind or not self.conversation.movable:
            self.close()
        else:
            self._hang_up()
            self.pump()

    def close(self) -> None:
        if self.closed:
            return
        self.closed, self._fresh, self._covered = True, [], []
        self._hang_up()
        self._host.leave(self)
        if self._expiry:
            self._expiry.cancel()
        if not self._client.is_closing() and self._client.get_write_buffer_size():
            asyncio.get_running_loop().call_later(_FLUSH_S, self._client.abort)
        self._client.close()

    def close_if_idle(self) -> None:
        if self.conversation.idle and not self.holds:
            self.close()

    def cover(self) -> None:
        self._covered += self._fresh
        self._fresh = []
        if self._upstream:
            self._upstream.end_covered = self._upstream.ended

    def release(self) -> None:
        covered, upstream = self._covered, self._upstream
        if upstream is None or self.way is None:
            return
        self._covered = []
        self._held_bytes -= self._write(covered)
        self._holds_write &= bool(self._fresh)
        if upstream.end_covered:
            # The engine lives, so it has closed this session on purpose. Only a hold makes that our doing.
            (self.part if upstream.ended_in_hold else self.close)()
        elif self.abandoned:
            self._end_if_answered()
        elif upstream.paused:
            self._throttle_engine()
        if self.way and self.way.gate is not Gate.OPEN:
            self._host.stirred.set()
        if self._host.leaving:
            self.close_if_idle()

    def from_engine(self, data: bytes) -> None:
        conversation, way = self.conversation, self.way
        assert way is not None
        replies, needs = conversation.replies.read(data)
        if conversation.refused:
            self.close()
            return
        if replies and (needs or self._fresh or self._covered):
            self._fresh.append(replies)
            self._held_bytes += len(replies)
            self._holds_write |= needs is Needs.CONFIRMATION
            way.barrier.hold(self, needs)
            if self._held_bytes > _MOST_HELD_BYTES:
                self._throttle_engine()
        elif replies:
            self._write([replies])
        if conversation.has_more or self.abandoned or self._expiry:
            self.pump()
        if way.gate is not Gate.OPEN:
            self._host.stirred.set()
        if self._host.leaving:
            self.close_if_idle()

    def engine_has_closed(self, upstream: "Upstream") -> None:
        assert self.way is not None
        upstream.ended_in_hold = self.way.gate is not Gate.OPEN
        self.way.barrier.hold(self, Needs.LOOK)
        self._host.stirred.set()

    async def _dial(self, way: Way, upstream: "Upstream") -> None:
        try:
            await way.connect(upstream)
        except Unavailable:
            # An engine that has gone takes its way with it, and the session then tries the next.
            with contextlib.suppress(Unavailable):
                await way.barrier.look()
                self.close()

    def connected(self, upstream: "Upstream") -> None:
        assert self.way is not None
        self._upstream, self._has_been_served = upstream, True
        self._throttle_engine()
        upstream.transport.write(self.conversation.begin(self.way.tag))
        self.pump()
        self._host.stirred.set()

    def _hang_up(self) -> None:
        if self._dialling:
            self._dialling.cancel()
        if self._dialled:
            self._dialled.close(gently=self.abandoned)
        if self.way:
            self.way.sessions.discard(self)
        self._dialling = self._dialled = self._upstream = self.way = None
        self._host.stirred.set()

    def _write(self, replies: list[bytes]) -> int:
        data = b"".join(replies)
        if not self._client.is_closing():
            self._client.write(data)
        return len(data)

    def _throttle_engine(self) -> None:
        """Leave a slow client's replies in the engine, whose limits then apply. Its commands still go."""
        if self._upstream:
            self._upstream.pause(self._client_slow or self._held_bytes > _MOST_HELD_BYTES)

    def _mind_the_hold(self) -> None:
        served = self.way is not None and self.way.gate is Gate.OPEN and self.hears
        if served or not self.waits:
            if self._expiry:
                self._expiry.cancel()
            self._expiry = None
        elif self._expiry is None:
            self._expiry = asyncio.get_running_loop().call_later(self._host.hold_s, self.close)

    def _take_leave(self) -> None:
        """Finish what the client has sent. One that gave up during a hold may have sent that again."""
        self.abandoned = True
        if self._host.holding or (self._has_been_served and not self._flows()):
            self.close()
        elif not self.closed:
            self._throttle_engine()
            self.pump()

    def _flows(self) -> bool:
        return self.attached and self.hears and self.way is not None and self.way.gate is Gate.OPEN

    def _end_if_answered(self) -> None:
        conversation = self.conversation
        if conversation.has_more and not self._flows():
            return
        undelivered = self.holds and not (self._client.is_closing() or conversation.state.listening)
        # The engine would hand a job to a blocked client that is gone.
        if conversation.blocked or not (conversation.awaits_reply or undelivered):
            self.close()


class Upstream(asyncio.Protocol):
    """This is a session's connection to an engine."""

    def __init__(self, session: Session) -> None:
        self._session: Session | None = session
        self.slow = self.paused = self._made = False
        self.ended = self.ended_in_hold = self.end_covered = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport, self._made = cast(asyncio.Transport, transport), True
        if self._session:
            self._session.connected(self)
        else:
            self.transport.abort()

    def data_received(self, data: bytes) -> None:
        if self._session:
            self._session.from_engine(data)

    def connection_lost(self, exc: Exception | None) -> None:
        self.ended, self.slow = True, False
        if self._session and self._made:
            self._session.engine_has_closed(self)

    def pause_writing(self) -> None:
        self.slow = True

    def resume_writing(self) -> None:
        self.slow = False
        if self._session:
            self._session.pump()

    def pause(self, paused: bool) -> None:
        if paused != self.paused and not self.ended:
            self.paused = paused
            (self.transport.pause_reading if paused else self.transport.resume_reading)()

    def close(self, gently: bool) -> None:
        self._session = None
        if self._made:
            (self.transport.close if gently else self.transport.abort)()
