"""Ports for servers that tests start on loopback."""

import contextlib
import itertools
import os
import random
import socket

_SHARE = 2500
_FIRST = 10_000 + _SHARE * int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_CANDIDATES = itertools.cycle(random.Random().sample(range(_FIRST, _FIRST + _SHARE), _SHARE))
"""Each worker has its own, below those that the kernel hands out, so a port stays free until it is used."""


def free_port():
    for port in itertools.islice(_CANDIDATES, _SHARE):
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise AssertionError(f"no port from {_FIRST} on is free")


def free_ports(count):
    return [free_port() for _ in range(count)]
