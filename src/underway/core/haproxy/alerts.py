"""This module reads HAProxy's standard error, where HAProxy says why it does not start."""

import asyncio
import re
import socket

_END_S = 10.0
_KEPT_ALERTS = 3
_ALERT_CHARACTERS = 400
_LINE_BYTES = 2**16
_LINE_OF_PEM = re.compile(r"[A-Za-z0-9+/=]{64,}")


class Stderr:
    """The stream is read to its end, or HAProxy would block: it logs each server that comes or goes."""

    def __init__(self, source: socket.socket) -> None:
        self._source = source
        self._alerts: list[str] = []
        self._last = "it says nothing"
        self._reading = asyncio.create_task(self._read())

    async def alerts(self) -> str:
        await asyncio.wait([self._reading], timeout=_END_S)
        # A template can put a key where HAProxy quotes it back.
        lines = (_LINE_OF_PEM.sub("…", each)[:_ALERT_CHARACTERS] for each in self._alerts or [self._last])
        return "; ".join(lines)

    def close(self) -> None:
        self._reading.cancel()
        if self._source.fileno() >= 0:
            asyncio.get_running_loop().remove_reader(self._source)
            self._source.close()

    async def _read(self) -> None:
        rest = b""
        while chunk := await asyncio.get_running_loop().sock_recv(self._source, _LINE_BYTES):
            *lines, rest = (rest[:_LINE_BYTES] + chunk).split(b"\n")
            for line in filter(None, lines):
                self._last = re.sub(r"^\[\w+\] +\(\d+\) : (config : )?", "", line.decode(errors="replace"))
                summary = self._last.startswith(("Error(s) found", "Fatal errors found"))
                if line.startswith(b"[ALERT]") and not summary and len(self._alerts) < _KEPT_ALERTS:
                    self._alerts.append(self._last)
            await asyncio.sleep(0)
