"""This module manages the Secret that holds a Binding's details, in the application's namespace."""

import base64
from urllib.parse import quote

from underway.api import BINDING, Binding, Entry, names
from underway.clusters.link import SetBindable
from underway.core import Refused, Unavailable
from underway.core.kube import SECRET, Kube, Secret, Store, full_name
from underway.drivers import APPLICATIONS_KEY, Drivers, Login, passwords_in_force
from underway.drivers.capabilities import Capabilities


class BindingSecrets:
    def __init__(self, home: Kube, everywhere: Kube, secrets: Store[Secret], drivers: Drivers) -> None:
        self._home = home
        self._everywhere = everywhere
        self._secrets = secrets
        self._drivers = drivers

    async def write(self, binding: Binding, grant: SetBindable) -> None:
        driver = self._drivers[grant.driver]
        given = await self._home.get(SECRET, name := names.credentials_name(grant.subdomain))
        kept = self._secrets.get(names.kept_credentials_name(grant.subdomain))
        passwords = passwords_in_force(driver, given.data if given else {}, kept.data if kept else {})
        if APPLICATIONS_KEY not in passwords:
            raise Unavailable(f"Secret {name} is missing in {self._home.namespace}")
        login, host = driver.login(passwords), f"{grant.subdomain}.{self._home.namespace}.svc"
        details = _details(login, host, grant.port, driver.capabilities if grant.tls else None)
        if missing := sorted({each.key for each in binding.spec.env} - details.keys()):
            raise Refused(f"spec.env: the {grant.driver} driver has no {' and no '.join(missing)}")
        present = await self._find(binding)
        if present and not _is_ours(present):
            raise Refused(f"Secret {present.name} already exists and is not this Binding's")
        if present is None or present.data != {key: value.encode() for key, value in details.items()}:
            await self._everywhere.apply(
                SECRET,
                {
                    "metadata": {
                        "name": binding.secret_name,
                        "namespace": binding.metadata.namespace,
                        "labels": names.MANAGED_BY | {names.COMPONENT_LABEL: "binding"},
                        "ownerReferences": [BINDING.reference(binding)],
                    },
                    "type": f"servicebinding.io/{details['type']}",
                    "data": {
                        key: base64.b64encode(value.encode()).decode() for key, value in details.items()
                    },
                },
            )

    async def remove(self, binding: Binding) -> None:
        if (present := await self._find(binding)) and _is_ours(present):
            await self._everywhere.delete(SECRET, present)

    async def _find(self, binding: Binding) -> Secret | None:
        return await self._everywhere.get(SECRET, full_name(binding.metadata.namespace, binding.secret_name))


def _is_ours(secret: Secret) -> bool:
    """Recognise our Secret by its label. Its owner's UID changes when both are restored from a backup."""
    return secret.metadata.labels.get(names.COMPONENT_LABEL) == "binding"


def _details(login: Login, host: str, port: int, tls: Capabilities | None) -> dict[Entry, str]:
    """Return the entries of a Binding's Secret.

    Where TLS is required, `tls` has the driver's ways of asking for it.
    """
    scheme, sslmode = (login.scheme + tls.tls_scheme_suffix, tls.sslmode) if tls else (login.scheme, "")
    query = sslmode and f"?sslmode={sslmode}"
    user = f"{quote(login.username, safe='')}:{quote(login.password, safe='')}"
    details: dict[Entry, str] = {
        "type": login.scheme or "custom",
        "provider": "underway",
        "host": host,
        "port": str(port),
        "username": login.username,
        "password": login.password,
        "database": login.database,
        "uri": login.scheme and f"{scheme}://{user}@{host}:{port}/{login.database}{query}",
        "sslmode": sslmode,
    }
    return {key: value for key, value in details.items() if value}
