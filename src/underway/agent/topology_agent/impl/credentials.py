"""This module keeps a member's copies of the sub-domains' credentials.

The copies follow the hub's Secrets, and outlive the engines.
"""

import hashlib
from collections.abc import Callable, Mapping

import msgspec

from underway.api import ENGINE, GROUP, names
from underway.clusters.link.messages import SetCredentials
from underway.core import Refused, Termination, WorkQueue
from underway.core.kube import SECRET, Kube, Manifest, Secret, Store

_SEAL = f"{GROUP}/as-told"
"""This annotation holds a digest of the engines' own passwords.

The digest tells an edit of the copy from a change in the hub.
"""


class CredentialCopies:
    def __init__(
        self, kube: Kube, secrets: Store[Secret], in_use: Callable[[str], bool], termination: Termination
    ) -> None:
        """A copy that is no longer `in_use` may be erased."""
        self._kube = kube
        self._secrets = secrets
        self._in_use = in_use
        self._termination = termination
        self._told: dict[str, SetCredentials] = {}

    async def run(self) -> None:
        await WorkQueue("topology-agent", self._mend, workers=1).run(self._secrets.changes())

    async def store(self, call: SetCredentials) -> None:
        name = names.credentials_name(call.subdomain)
        earlier = self._told.pop(name, None)
        try:
            await self._write(name, call, earlier)
            earlier = call
        finally:
            if earlier:
                self._told[name] = earlier

    async def _mend(self, name: str) -> None:
        subdomain = name.removesuffix("-credentials")
        for prefix in names.accounts_name(""), names.certificate_name(""):
            subdomain = name.removeprefix(prefix) if name.startswith(prefix) else subdomain
        told = self._told.get(own := names.credentials_name(subdomain))
        if told and self._in_use(told.subdomain) and not self._termination.begun:
            await self._write(own, told, told)

    async def _write(self, name: str, call: SetCredentials, earlier: SetCredentials | None) -> None:
        await self._write_credentials(name, call, earlier)
        further = {
            names.accounts_name(call.subdomain): call.accounts.entries() if call.accounts else None,
            names.certificate_name(call.subdomain): call.certificate,
        }
        for other, entries in further.items():
            if entries and not ((present := self._secrets.get(other)) and present.text() == entries):
                data = {key: value.encode() for key, value in entries.items()}
                metadata = {"name": other, "labels": names.subdomain_labels(call.subdomain)}
                await self._secrets.apply({"metadata": metadata, "data": data})

    async def _write_credentials(
        self, name: str, call: SetCredentials, earlier: SetCredentials | None
    ) -> None:
        labels, own = names.subdomain_labels(call.subdomain), _own(call.entries)
        seal = {_SEAL: hashlib.sha256(msgspec.json.encode(own, order="sorted")).hexdigest()} if own else {}
        metadata: Manifest = {"name": name, "labels": labels, "annotations": seal}
        if (secret := await self._kube.get(SECRET, name)) is None:
            await self._kube.create(SECRET, {"metadata": metadata, "stringData": call.entries})
            return
        labelled = labels.items() <= secret.metadata.labels.items()
        if not (labelled or earlier):
            raise Refused(f"Secret {name} already exists and is not Underway's")
        sealed = seal.items() <= secret.metadata.annotations.items()
        differing = {key for key, value in call.entries.items() if secret.data.get(key) != value.encode()}
        if labelled and sealed and not differing:
            return
        # A hub that has lost its own Secret would otherwise lock the agent out of engines that are serving.
        as_before = sealed or (earlier is not None and _own(earlier.entries) == own)
        replaces_own = {
            key
            for key in differing & own.keys() & secret.data.keys()
            # In a rotation, the hub knows the password that it replaces.
            if not (
                call.accounts
                and secret.data[key].decode(errors="replace") in call.accounts.own_passwords(key)
            )
        }
        if replaces_own and not as_before and await self._kube.list(ENGINE, labels):
            raise Refused(f"its engines run with other passwords than the hub's Secret {name} has")
        metadata["resourceVersion"] = secret.metadata.resource_version
        await self._kube.patch(SECRET, name, {"metadata": metadata, "stringData": call.entries})


def _own(entries: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in entries.items() if key not in names.APPLICATIONS_ENTRIES}
