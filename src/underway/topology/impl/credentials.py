"""The Secret that outlives a sub-domain: its passwords, and its record while it is uninstalled."""

from collections.abc import Mapping

import msgspec
from msgspec.structs import replace

from underway.api import Process, Record, Subdomain, names
from underway.core import Refused
from underway.drivers import Drivers
from underway.kube import CLAIM, SECRET, Kube
from underway.topology.specs import new_record

_RECORD = "record"
_DRIVER = "type"


class KeptSecrets:
    def __init__(self, kube: Kube, drivers: Drivers) -> None:
        self._kube = kube
        self._drivers = drivers

    async def first_record(self, subdomain: Subdomain, running: Mapping[str, str]) -> tuple[Record, bool]:
        """Make or adopt the Secret. Returns the record to start from, and whether it was kept there.

        `running` are the engines that are there already, with their clusters.
        """
        name, driver = names.credentials_name(subdomain.name), subdomain.spec.driver
        secret = await self._kube.get(SECRET, name)
        if secret is None:
            # No owner reference, so that nothing ever collects it.
            metadata = {"name": name, "labels": names.MANAGED_BY | {names.SUBDOMAIN_LABEL: subdomain.name}}
            data = {_DRIVER: driver, **self._drivers[driver].new_credentials()}
            secret = await self._kube.create(SECRET, {"metadata": metadata, "stringData": data})
        if secret.metadata.labels.get(names.SUBDOMAIN_LABEL) != subdomain.name:
            raise Refused(f"Secret {name} already exists and is not Underway's")
        if secret.data.get(_DRIVER) != driver.encode():
            raise Refused(f"spec.driver: Secret {name} and its volumes belong to another driver")
        if _RECORD not in secret.data:
            claims = await self._kube.list(CLAIM, names.MANAGED_BY | {names.SUBDOMAIN_LABEL: subdomain.name})
            return new_record(
                subdomain, {each.name: names.HUB for each in claims if not each.deleting} | dict(running)
            ), False
        try:
            kept = msgspec.json.decode(secret.data[_RECORD], type=Record)
        except msgspec.DecodeError as error:
            raise Refused(f"cannot read the record in Secret {name}: {error}") from error
        active = Process(engine=kept.active.engine)
        return replace(
            kept, revision=kept.revision + 1, active=active, permit=None, aborted=None, parked=False
        ), True

    async def entries(self, subdomain: str) -> dict[str, str]:
        if (secret := await self._kube.get(SECRET, name := names.credentials_name(subdomain))) is None:
            raise Refused(f"Secret {name} is missing")
        return {key: value for key, value in secret.text().items() if key != _RECORD}

    async def keep(self, subdomain: str, record: Record | None) -> None:
        name = names.credentials_name(subdomain)
        # With the Secret gone, the stamps on the volumes still let a person choose.
        if await self._kube.get(SECRET, name):
            await self._kube.patch(SECRET, name, {"data": {_RECORD: record and msgspec.json.encode(record)}})
