"""This module sends Kubernetes Events in the background."""

import asyncio
import logging
from collections import deque
from typing import TypeVar

from prometheus_client import Counter

from underway.api import CLUSTER, ENGINE, RELEASE, SUBDOMAIN, Engine, Kind, Object, names, timestamp
from underway.core import Clock, Mailbox, Refused, Unavailable
from underway.core.kube.builtin import EVENT
from underway.core.kube.interface import Kube, Manifest
from underway.core.kube.lanes import unhurried

T = TypeVar("T", bound=Object)

_BACKLOG = 1000
# An Event often announces a switchover. Sending it at once would compete with the steps of the pause.
_DELAY_S = 0.25


class EventSender:
    """The sender drops the oldest Events when its backlog is full. The log has them all."""

    def __init__(self, kube: Kube, instance: str, clock: Clock, told: Counter) -> None:
        self._kube = kube
        self._instance = instance
        self._clock = clock
        self._told = told
        self._backlog: deque[tuple[float, Manifest]] = deque(maxlen=_BACKLOG)
        self._mailbox = Mailbox("events")

    def normal(self, role: str, kind: Kind[T], about: T, reason: str, message: str) -> None:
        logging.getLogger(role).info("%s: %s", about.name, message, extra=_fields(kind, about, reason))
        self._queue("Normal", role, kind, about, reason, message)

    def warning(self, role: str, kind: Kind[T], about: T, reason: str, message: str) -> None:
        logging.getLogger(role).warning("%s: %s", about.name, message, extra=_fields(kind, about, reason))
        self._queue("Warning", role, kind, about, reason, message)

    def _queue(self, type_: str, role: str, kind: Kind[T], about: T, reason: str, message: str) -> None:
        date, namespace = self._clock.date(), about.metadata.namespace
        event = {
            "metadata": {
                "generateName": f"{about.name[:200].rstrip('.')}-",
                "namespace": namespace,
                "labels": names.MANAGED_BY,
            },
            "involvedObject": kind.reference(about) | {"namespace": namespace},
            "type": type_,
            "reason": reason,
            "action": reason,
            "message": message[:1000],
            "eventTime": date.strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
            "firstTimestamp": timestamp(date),
            "lastTimestamp": timestamp(date),
            "reportingComponent": role,
            "reportingInstance": self._instance,
        }
        self._backlog.append((self._clock.now() + _DELAY_S, event))
        self._mailbox.wake()

    async def run(self) -> None:
        try:
            with unhurried():
                await self._mailbox.serve(self._send_next)
        finally:
            await self._flush()

    async def _send_next(self) -> float | None:
        if not self._backlog:
            return None
        if (early_s := self._backlog[0][0] - self._clock.now()) > 0:
            return early_s
        await self._send(self._backlog.popleft()[1])
        return 0

    async def _flush(self) -> None:
        try:
            async with asyncio.timeout(0.5):
                while self._backlog:
                    await self._send(self._backlog.popleft()[1])
        except TimeoutError:
            self._backlog.clear()

    async def _send(self, event: Manifest) -> None:
        self._told.labels(event["reportingComponent"], event["type"], event["reason"]).inc()
        try:
            await self._kube.create(EVENT, event)
        except (Unavailable, Refused) as error:
            logging.getLogger("kube").warning("cannot record an Event: %s", error)


def _fields(kind: Kind[T], about: T, reason: str) -> dict[str, str]:
    fields = {"reason": reason}
    if isinstance(about, Engine):
        fields["subdomain"] = about.spec.subdomain
    if kind in (SUBDOMAIN, ENGINE, CLUSTER, RELEASE):
        return fields | {kind.name.lower(): about.name}
    return fields | {"object": f"{kind.name}/{about.full_name}"}
