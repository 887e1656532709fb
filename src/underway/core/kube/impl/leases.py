"""This module stores the leader's identity in a Lease."""

import math

from underway.core import Clock
from underway.core.kube.builtin import LEASE, Lease
from underway.core.kube.interface import Kube
from underway.core.leadership import Holder


class KubeLease:
    def __init__(self, kube: Kube, name: str, duration_s: float, clock: Clock) -> None:
        self._kube = kube
        self._name = name
        self._duration_s = duration_s
        self._clock = clock

    async def read(self) -> Holder | None:
        lease = await self._kube.get(LEASE, self._name)
        return _holder(lease) if lease else None

    async def write(self, identity: str, over: Holder | None) -> Holder:
        spec = {
            "holderIdentity": identity,
            "leaseDurationSeconds": math.ceil(self._duration_s),
            "renewTime": self._clock.date().strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        }
        if over is None:
            return _holder(await self._kube.create(LEASE, {"metadata": {"name": self._name}, "spec": spec}))
        change = {"metadata": {"resourceVersion": over.version}, "spec": spec}
        return _holder(await self._kube.patch(LEASE, self._name, change))


def _holder(lease: Lease) -> Holder:
    return Holder(lease.spec.holder_identity, lease.metadata.resource_version)
