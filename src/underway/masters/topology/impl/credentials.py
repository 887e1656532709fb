"""This module manages the Secret that outlives a sub-domain.

The Secret holds the passwords, and also the record while the sub-domain is uninstalled.
"""

import contextlib
from collections.abc import Callable, Iterator, Mapping

import msgspec
from msgspec.structs import replace

from underway.api import GROUP, SUBDOMAIN, Process, Record, Subdomain, names
from underway.core import Refused
from underway.core.kube import CLAIM, SECRET, Kube, LateStore, Manifest, Secret
from underway.drivers import Drivers
from underway.masters.topology.specs import new_record

_RECORD = "record"
_OWNER = f"{GROUP}/subdomain-uid"
DRIVER_KEY = "type"


class KeptSecrets:
    def __init__(self, kube: Kube, store: LateStore[Secret], drivers: Drivers) -> None:
        self.store = store
        self._kube = kube
        self._drivers = drivers
        self._watchers: dict[str, Callable[[], None]] = {}

    async def run(self) -> None:
        owners: dict[str, str] = {}
        async for name in self.store.changes():
            # A Secret that has gone has no labels.
            owner = owners.pop(name, "")
            if secret := self.store.get(name):
                owner = owners[name] = secret.metadata.labels.get(names.SUBDOMAIN_LABEL, "")
            if wake := self._watchers.get(owner):
                wake()

    @contextlib.contextmanager
    def waking(self, subdomain: str, wake: Callable[[], None]) -> Iterator[None]:
        """Call `wake` at each change of one of the sub-domain's Secrets."""
        self._watchers[subdomain] = wake
        try:
            yield
        finally:
            self._watchers.pop(subdomain, None)

    async def named(self, name: str) -> Secret | None:
        return await self._kube.get(SECRET, name)

    def owned(self, subdomain: Subdomain, name: str) -> Secret | None:
        """Return a Secret that `put` has made, unless that was for an earlier sub-domain of this name."""
        secret = self.store.get(name)
        return (
            secret if secret and secret.metadata.annotations.get(_OWNER) == subdomain.metadata.uid else None
        )

    async def put(
        self,
        subdomain: Subdomain,
        name: str,
        entries: Mapping[str, str],
        notes: Mapping[str, str] | None = None,
    ) -> Secret:
        """Store a Secret with just these entries, which is deleted with the sub-domain."""
        metadata: Manifest = {
            "name": name,
            "labels": names.subdomain_labels(subdomain.name),
            "annotations": {_OWNER: subdomain.metadata.uid, **(notes or {})},
            "ownerReferences": [SUBDOMAIN.reference(subdomain)],
        }
        data = {key: value.encode() for key, value in entries.items()}
        if (present := self.store.get(name)) is None:
            return await self.store.create({"metadata": metadata, "data": data})
        # A deposed leader must not undo its successor's work.
        metadata["resourceVersion"] = present.metadata.resource_version
        return await self.store.patch(
            name, {"metadata": metadata, "data": dict.fromkeys(present.data) | data}
        )

    async def read(self, subdomain: str) -> Secret | None:
        """Read the Secret from the API server, bypassing the store."""
        return await self.named(names.credentials_name(subdomain))

    async def first_record(
        self, subdomain: Subdomain, secret: Secret | None, running: Mapping[str, str]
    ) -> tuple[Record, bool]:
        """Make or adopt the Secret. Return the record to start from, and whether it was kept in the Secret.

        `running` maps the engines that exist already to their clusters.
        """
        name, driver = names.credentials_name(subdomain.name), subdomain.spec.driver
        if secret is None:
            # The Secret has no owner reference, so that it is never garbage-collected.
            metadata = {"name": name, "labels": names.subdomain_labels(subdomain.name)}
            data = {DRIVER_KEY: driver, **self._drivers[driver].new_credentials()}
            secret = await self.store.create({"metadata": metadata, "stringData": data})
        if secret.metadata.labels.get(names.SUBDOMAIN_LABEL) != subdomain.name:
            raise Refused(f"Secret {name} already exists and is not Underway's")
        if secret.data.get(DRIVER_KEY) != driver.encode():
            raise Refused(f"spec.driver: Secret {name} and its volumes belong to another driver")
        if _RECORD not in secret.data:
            claims = await self._kube.list(CLAIM, names.subdomain_labels(subdomain.name))
            with_volumes = {each.name: names.HUB for each in claims if not each.deleting} | dict(running)
            return new_record(subdomain, with_volumes), False
        try:
            kept = msgspec.json.decode(secret.data[_RECORD], type=Record)
        except msgspec.DecodeError as error:
            raise Refused(f"cannot read the record in Secret {name}: {error}") from error
        active, revision = Process(engine=kept.active.engine), kept.revision + 1
        return replace(kept, revision=revision, active=active, permit=None, aborted=None, parked=False), True

    async def keep(self, subdomain: str, record: Record | None) -> None:
        name = names.credentials_name(subdomain)
        # With the Secret gone, the stamps on the volumes still let a person choose.
        if await self._kube.get(SECRET, name):
            await self._kube.patch(SECRET, name, {"data": {_RECORD: record and msgspec.json.encode(record)}})
