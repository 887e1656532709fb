"""This module stores the hub's authority and a cluster's identity in Secrets, which survive an uninstall."""

import base64
from datetime import datetime

from underway.api import names
from underway.core import Unavailable
from underway.core.kube import SECRET, Kube, Manifest
from underway.core.pki import Authority, Bearer, Identity


async def read_authority(kube: Kube) -> Authority:
    if (secret := await kube.get(SECRET, names.AUTHORITY)) is None:
        raise Unavailable(f"Secret {names.AUTHORITY} is missing; `helm upgrade` makes a new one")
    return Authority(secret.text()["ca.key"], secret.text()["ca.crt"])


async def read_identity(kube: Kube) -> Identity | None:
    secret = await kube.get(SECRET, names.IDENTITY)
    return Identity.from_entries(secret.text()) if secret else None


async def store_identity(kube: Kube, identity: Identity) -> None:
    await kube.apply(SECRET, _secret(names.IDENTITY, identity.entries()))


async def provide_hub_identity(kube: Kube, date: datetime) -> None:
    if await kube.get(SECRET, names.AUTHORITY) is None:
        new = Authority.new(date)
        await kube.create(SECRET, _secret(names.AUTHORITY, {"ca.key": new.key, "ca.crt": new.certificate}))
    authority, identity = await read_authority(kube), await read_identity(kube)
    if identity is None or identity.authority != authority.certificate:
        await store_identity(kube, authority.identity_for(Bearer(names.HUB, names.HUB), date))


def _secret(name: str, entries: dict[str, str]) -> Manifest:
    data = {key: base64.b64encode(value.encode()).decode() for key, value in entries.items()}
    return {"metadata": {"name": name, "labels": names.MANAGED_BY}, "data": data}
