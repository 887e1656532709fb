"""This module stores the hub's authority and a cluster's identity in Secrets, which survive an uninstall."""

from collections.abc import Mapping
from datetime import datetime

from underway.api import names
from underway.core import Unavailable
from underway.core.kube import SECRET, Kube, Manifest
from underway.core.pki import Authority, Bearer, Identity


async def read_authority(kube: Kube) -> Authority:
    if (secret := await kube.get(SECRET, names.AUTHORITY)) is None:
        raise Unavailable(f"Secret {names.AUTHORITY} is missing; `helm upgrade` makes a new one")
    return authority_from(secret.text())


def authority_from(entries: Mapping[str, str]) -> Authority:
    try:
        return Authority(entries["ca.key"], entries["ca.crt"])
    except KeyError as missing:
        raise Unavailable(f"Secret {names.AUTHORITY} has no {missing}") from None


async def read_identity(kube: Kube) -> Identity | None:
    secret = await kube.get(SECRET, names.IDENTITY)
    return Identity.from_entries(secret.text()) if secret else None


async def store_identity(kube: Kube, identity: Identity, keep_previous: bool = True) -> None:
    """Store the identity. An authority that it replaces stays beside it, since engines lag behind."""
    present = secret.text() if (secret := await kube.get(SECRET, names.IDENTITY)) else {}
    previous = present.get(names.PREVIOUS_AUTHORITY) if keep_previous else None
    if present.get("ca.crt", identity.authority) != identity.authority:
        previous = present["ca.crt"]
    entries = identity.entries() | ({names.PREVIOUS_AUTHORITY: previous} if previous else {})
    stored = await kube.apply(SECRET, _secret(names.IDENTITY, entries))
    if not previous and names.PREVIOUS_AUTHORITY in stored.data:
        # In a Secret that has been restored, the entry is not the apply's to remove.
        await kube.patch(SECRET, names.IDENTITY, {"data": {names.PREVIOUS_AUTHORITY: None}})


async def provide_hub_identity(kube: Kube, date: datetime) -> None:
    if await kube.get(SECRET, names.AUTHORITY) is None:
        new = Authority.new(date)
        await kube.create(SECRET, _secret(names.AUTHORITY, {"ca.key": new.key, "ca.crt": new.certificate}))
    authority, identity = await read_authority(kube), await read_identity(kube)
    if not (
        identity
        and identity.authority == authority.certificate
        and identity.names_services_in(kube.namespace)
    ):
        await issue_hub_identity(kube, authority, date)


async def issue_hub_identity(kube: Kube, authority: Authority, date: datetime) -> None:
    await store_identity(kube, authority.identity_for(Bearer(names.HUB, names.HUB), date, kube.namespace))


def _secret(name: str, entries: dict[str, str]) -> Manifest:
    data = {key: value.encode() for key, value in entries.items()}
    return {"metadata": {"name": name, "labels": names.MANAGED_BY}, "data": data}
