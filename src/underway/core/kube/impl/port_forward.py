"""This module sends one HTTP request to a pod through a port-forward, and so by way of its kubelet."""

from collections.abc import Awaitable, Callable, Mapping

import h11

from underway.core import Unavailable

_DATA, _ERRORS = 0, 1
_PORT_BYTES = 2
"""Each channel begins with the port's number."""


async def exchange(
    send: Callable[[bytes], Awaitable[None]],
    receive: Callable[[], Awaitable[bytes]],
    method: str,
    path: str,
    headers: Mapping[str, str],
    body: bytes,
) -> tuple[int, bytes]:
    """Return the answer's code and content. The first byte of each frame is its channel."""
    http = h11.Connection(h11.CLIENT)
    fields = [*headers.items(), ("Host", "localhost"), ("Content-Length", str(len(body)))]
    for part in (h11.Request(method=method, target=path, headers=fields), h11.Data(body), h11.EndOfMessage()):
        if data := http.send(part):
            await send(bytes([_DATA]) + data)
    code, content, begun = 0, bytearray(), set()
    while not isinstance(event := http.next_event(), h11.EndOfMessage):
        if isinstance(event, h11.Response):
            code = event.status_code
        elif isinstance(event, h11.Data):
            content += event.data
        elif event is h11.NEED_DATA:
            frame = await receive()
            channel, data = frame[0], frame[1 if frame[0] in begun else 1 + _PORT_BYTES :]
            begun.add(channel)
            if data and channel == _ERRORS:
                raise Unavailable(data.decode(errors="replace"))
            if data:
                http.receive_data(data)
    return code, bytes(content)
