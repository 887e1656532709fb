"""When the masters last renewed their Lease, which tells how long they have been away."""

import contextlib
from datetime import datetime

from underway.api import Kind, Object, Part, names, timestamp
from underway.core import Refused
from underway.kube import LEASE, Kube


class _Renewal(Part, frozen=True, kw_only=True):
    renew_time: datetime | None = None


class _RenewedLease(Object, frozen=True, kw_only=True):
    spec: _Renewal = _Renewal()


_RENEWED_LEASE = Kind(LEASE.api_version, LEASE.name, LEASE.plural, _RenewedLease)


async def masters_last_seen(kube: Kube) -> str | None:
    """None also for someone who may not read Leases."""
    with contextlib.suppress(Refused):
        if (lease := await kube.get(_RENEWED_LEASE, names.MASTERS)) and lease.spec.renew_time:
            return timestamp(lease.spec.renew_time)
    return None
