"""The sub-domains' passwords, read once for all of a sub-domain's engines."""

import asyncio
from weakref import WeakValueDictionary

from underway.api import names
from underway.drivers import Credentials
from underway.kube import SECRET, Kube


class SharedSecret:
    def __init__(self, kube: Kube, name: str) -> None:
        self.name = name
        self._kube = kube
        self._reading = asyncio.Lock()
        self._entries: Credentials | None = None

    async def entries(self) -> Credentials | None:
        async with self._reading:
            if self._entries is None and (secret := await self._kube.get(SECRET, self.name)):
                self._entries = secret.text()
            return self._entries

    def forget(self) -> None:
        self._entries = None


class SharedSecrets:
    """Each is kept for as long as an engine holds on to it."""

    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._secrets: WeakValueDictionary[str, SharedSecret] = WeakValueDictionary()

    def of(self, subdomain: str) -> SharedSecret:
        return self._secrets.setdefault(
            subdomain, SharedSecret(self._kube, names.credentials_name(subdomain))
        )
