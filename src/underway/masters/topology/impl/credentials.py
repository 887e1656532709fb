"""This module manages the Secret that outlives a sub-domain.

The Secret holds the passwords, and also the record while the sub-domain is uninstalled.
"""

import contextlib
from collections.abc import Callable, Iterator, Mapping

import msgspec
from msgspec.structs import replace

from underway.api import Process, Record, Subdomain, names
from underway.core import Refused
from underway.core.kube import CLAIM, SECRET, Kube, LateStore, Secret
from underway.drivers import Drivers
from underway.masters.topology.specs import new_record

_RECORD = "record"
DRIVER_KEY = "type"


def labels_of(subdomain: str) -> dict[str, str]:
    return names.MANAGED_BY | {names.SUBDOMAIN_LABEL: subdomain}


class KeptSecrets:
    def __init__(self, kube: Kube, store: LateStore[Secret], drivers: Drivers) -> None:
        self.store = store
        self._kube = kube
        self._drivers = drivers
        self._watchers: dict[str, Callable[[], None]] = {}

    async def run(self) -> None:
        async for name in self.store.changes():
            if wake := self._watchers.get(name):
                wake()

    @contextlib.contextmanager
    def waking(self, subdomain: str, wake: Callable[[], None]) -> Iterator[None]:
        """Call `wake` at each change of the sub-domain's Secret or of its copy."""
        own = names.credentials_name(subdomain), names.kept_credentials_name(subdomain)
        self._watchers |= dict.fromkeys(own, wake)
        try:
            yield
        finally:
            for name in own:
                self._watchers.pop(name, None)

    async def read(self, subdomain: str) -> Secret | None:
        """Read the Secret from the API server, bypassing the store."""
        return await self._kube.get(SECRET, names.credentials_name(subdomain))

    async def first_record(
        self, subdomain: Subdomain, secret: Secret | None, running: Mapping[str, str]
    ) -> tuple[Record, bool]:
        """Make or adopt the Secret. Return the record to start from, and whether it was kept in the Secret.

        `running` maps the engines that exist already to their clusters.
        """
        name, driver = names.credentials_name(subdomain.name), subdomain.spec.driver
        if secret is None:
            # The Secret has no owner reference, so that it is never garbage-collected.
            metadata = {"name": name, "labels": labels_of(subdomain.name)}
            data = {DRIVER_KEY: driver, **self._drivers[driver].new_credentials()}
            secret = await self.store.create({"metadata": metadata, "stringData": data})
        if secret.metadata.labels.get(names.SUBDOMAIN_LABEL) != subdomain.name:
            raise Refused(f"Secret {name} already exists and is not Underway's")
        if secret.data.get(DRIVER_KEY) != driver.encode():
            raise Refused(f"spec.driver: Secret {name} and its volumes belong to another driver")
        if _RECORD not in secret.data:
            claims = await self._kube.list(CLAIM, labels_of(subdomain.name))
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

    async def keep(self, subdomain: str, record: Record | None) -> None:
        name = names.credentials_name(subdomain)
        # With the Secret gone, the stamps on the volumes still let a person choose.
        if await self._kube.get(SECRET, name):
            await self._kube.patch(SECRET, name, {"data": {_RECORD: record and msgspec.json.encode(record)}})
