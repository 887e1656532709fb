"""Light engines that keep the custom driver's contract. They hold no data, and copy in no time."""

import asyncio
import secrets
import time

import msgspec

CONTROL_PORT = 7001
_WRITES_PER_S = 100
_SAVED = "incarnation", "mode", "source", "followers", "guarded", "history", "position", "stamp"


class Engine:
    """It outlasts its pods, as a volume does. A writable one's position rises, as if it had clients."""

    def __init__(self, name, host):
        self.name = name
        self.host = host
        self.peer = None
        self.probes = 0
        self._history, self._position, self._stamp = secrets.token_hex(4), 0, None
        self._server = None
        self._connections = set()
        self._begin()

    @property
    def writable(self):
        return self._mode == "open" and (not self._guarded or self.peer.linked)

    @property
    def linked(self):
        return self._mode == "following" and self.peer._mode != "closed" and self.name in self.peer._followers

    async def start(self):
        self._server = await asyncio.get_running_loop().create_server(
            lambda: _Connection(self, self._connections), self.host, CONTROL_PORT
        )

    def kill(self):
        if self._server:
            self._server.close()
        for transport in list(self._connections):
            transport.abort()
        self._replicate()
        self._begin()

    def saved(self):
        return {name: getattr(self, f"_{name}") for name in _SAVED}

    def restore(self, saved):
        for name, value in saved.items():
            setattr(self, f"_{name}", value)

    def answer(self, path, body):
        """The HTTP status, and the engine's."""
        self._replicate()
        if path == b"/status":
            self.probes += 1
        elif path == b"/session":
            self._session = body["session"]
        elif body["session"] != self._session:
            return 409, self._status()
        else:
            self._obey(path, body)
            self._replicate()
        return 200, self._status()

    def _begin(self):
        self._incarnation, self._session = secrets.token_hex(4), None
        self._mode, self._source, self._followers, self._guarded = "closed", None, [], False
        self._written_at = time.monotonic()

    def _obey(self, path, body):
        if path == b"/stamp":
            self._stamp = {"identity": body["identity"], "epoch": body["epoch"]}
            self._position += 1
        elif path != b"/set-aside":
            modes = {b"/open": "open", b"/fence": "fenced", b"/follow": "following"}
            mode = {**modes, b"/close": "closed", b"/stop": "closed"}[path]
            if mode in ("open", "fenced") and self._mode in ("closed", "following"):
                self._history = secrets.token_hex(4)
            self._mode, self._source = mode, body.get("source")
            self._followers, self._guarded = body.get("followers", []), body.get("guarded", False)

    def _replicate(self):
        now = time.monotonic()
        for source, follower in (self, self.peer), (self.peer, self):
            if source.writable and source._stamp:
                source._position += int(now * _WRITES_PER_S) - int(source._written_at * _WRITES_PER_S)
            source._written_at = now
            if follower.linked:
                follower._history, follower._position = source._history, source._position
                follower._stamp = source._stamp

    def _status(self):
        return {
            "engine": self.name,
            "session": self._session,
            "incarnation": self._incarnation,
            "mode": self._mode,
            "source": self._source,
            "followers": self._followers,
            "guarded": self._guarded,
            "history": self._history,
            "position": self._position,
            "stamp": self._stamp,
            "blank": self._stamp is None,
            "linked": self.linked,
            "followedBy": [self.peer.name] if self.peer.linked else [],
            "fullCopies": 0,
        }


class _Connection(asyncio.Protocol):
    """Just enough HTTP: a full server would cost as much as the agent, on the same processors."""

    def __init__(self, engine, connections):
        self._engine = engine
        self._connections = connections
        self._received = b""

    def connection_made(self, transport):
        self._transport = transport
        self._connections.add(transport)

    def connection_lost(self, _):
        self._connections.discard(self._transport)

    def data_received(self, data):
        self._received += data
        head, whole, body = self._received.partition(b"\r\n\r\n")
        length = head.lower().partition(b"content-length:")[2].partition(b"\r")[0]
        if not whole or len(body) < int(length or 0):
            return
        self._received = b""
        code, status = self._engine.answer(head.split(b" ", 2)[1], body and msgspec.json.decode(body))
        content = msgspec.json.encode(status)
        self._transport.write(
            b"HTTP/1.1 %d -\r\nContent-Length: %d\r\n\r\n%s" % (code, len(content), content)
        )


def pairs(subdomains, network):
    """Two engines for each, by name, with a loopback address each."""
    engines = {}
    for subdomain in subdomains:
        for name in f"{subdomain}-e1", f"{subdomain}-e2":
            block, place = divmod(len(engines), 250)
            engines[name] = Engine(name, f"{network}.{1 + block}.{1 + place}")
        first, second = engines[f"{subdomain}-e1"], engines[f"{subdomain}-e2"]
        first.peer, second.peer = second, first
    return engines
