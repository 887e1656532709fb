"""This module carries out the router's orders, until the router closes their socket."""

import asyncio
import contextlib
import os
import socket
from functools import partial

import msgspec

from underway.relay.impl.acceptor import Census
from underway.relay.impl.service import Service
from underway.relay.impl.sockets import Keyring
from underway.relay.orders import Certificates, Drop, Lead, Leave, Order

_PACKET_BYTES = 128 * 1024
_ORDERS = msgspec.msgpack.Decoder(tuple[int, Order])


class Relay:
    def __init__(self) -> None:
        self._keyring = Keyring()
        self._census = Census()
        self._services: dict[str, tuple[int, Service]] = {}
        self._stopping: set[asyncio.Task[None]] = set()

    def obey(self, order: Order, listening: socket.socket | None) -> asyncio.Task[None] | None:
        """Return a task if the order is not done before that has ended."""
        match order:
            case Certificates():
                self._keyring.take(order)
            case Drop():
                self._drop(order.service)
            case Leave():
                for _, each in self._services.values():
                    each.close_idle()
            case Lead():
                assert listening is not None
                inode = os.fstat(listening.fileno()).st_ino
                known, service = self._services.get(order.service, (None, None))
                if service and known == inode:
                    listening.close()
                else:
                    self._drop(order.service)
                    service = Service(order, listening, self._keyring, self._census)
                    self._services[order.service] = inode, service
                return service.follow(order)
        return None

    async def stop(self) -> None:
        for name in list(self._services):
            self._drop(name)
        await asyncio.gather(*self._stopping)

    def _drop(self, name: str) -> None:
        if name in self._services:
            stopping = self._services.pop(name)[1].stop()
            self._stopping.add(stopping)
            stopping.add_done_callback(self._stopping.remove)


async def serve(control: socket.socket) -> None:
    loop, relay = asyncio.get_running_loop(), Relay()
    ended: asyncio.Future[None] = loop.create_future()

    def answer(number: int, _: object = None) -> None:
        with contextlib.suppress(OSError):
            control.send(b"%d" % number)

    def take_order() -> None:
        try:
            packet, descriptors, _, _ = socket.recv_fds(control, _PACKET_BYTES, 1)
        except ConnectionError:
            packet, descriptors = b"", []
        if not packet:
            loop.remove_reader(control.fileno())
            ended.set_result(None)
            return
        number, order = _ORDERS.decode(packet)
        if work := relay.obey(order, socket.socket(fileno=descriptors[0]) if descriptors else None):
            work.add_done_callback(partial(answer, number))
        else:
            answer(number)

    loop.add_reader(control.fileno(), take_order)
    try:
        await ended
    finally:
        await relay.stop()
