"""This module keeps the pod's latest table of tunnels. Like the routes, the table outlasts the container."""

import contextlib
import logging
from pathlib import Path

import msgspec

from underway.core import Unavailable
from underway.router.tunnels import Gateway, Tunnels


class KnownTunnels:
    def __init__(self, published: Path, saved: Path) -> None:
        self._published = published
        self._saved = saved

    def latest(self) -> Tunnels:
        return max(map(_read, (self._published, self._saved)), key=lambda each: each.version)

    async def open(self, gateway: Gateway, tunnels: Tunnels) -> None:
        """Save the tunnels, and have the gateway follow them.

        A gateway that fails logs why and goes on trying, so its failure must not end the call.
        """
        with contextlib.suppress(OSError):
            if tunnels.version > _read(self._saved).version:
                partial = self._saved.with_suffix(".new")
                partial.write_bytes(msgspec.json.encode(tunnels))
                partial.replace(self._saved)
        with contextlib.suppress(Unavailable):
            await gateway.follow(tunnels)


def _read(file: Path) -> Tunnels:
    try:
        return msgspec.json.decode(file.read_bytes(), type=Tunnels)
    except FileNotFoundError:
        return Tunnels()
    except msgspec.DecodeError as error:
        logging.getLogger("gateway").warning("ignoring %s: %s", file, error)
        return Tunnels()
