"""This module manages the Secret that holds a Binding's details, in the application's namespace."""

import dataclasses
from dataclasses import dataclass, field
from urllib.parse import quote

from underway.api import BINDING, Binding, Entry, names
from underway.clusters.link.messages import SetBindable
from underway.core import Refused, Unavailable
from underway.core.kube import SECRET, Kube, Secret, Store, full_name
from underway.drivers import (
    APPLICATIONS_KEY,
    Accounts,
    Credentials,
    Driver,
    Drivers,
    Login,
    passwords_in_force,
)
from underway.drivers.capabilities import Capabilities


@dataclass(frozen=True)
class BindingSecrets:
    home: Kube
    everywhere: Kube
    secrets: Store[Secret]
    drivers: Drivers
    _written: dict[str, str] = field(default_factory=dict)
    """Each Binding's Secret was last written from this revision of the accounts."""

    async def write(self, binding: Binding, grant: SetBindable) -> None:
        driver, accounts = self.drivers[grant.driver], self._accounts(grant.subdomain)
        given = await self.home.get(SECRET, name := names.credentials_name(grant.subdomain))
        kept = self.secrets.get(names.kept_credentials_name(grant.subdomain))
        passwords = passwords_in_force(driver, given.data if given else {}, kept.data if kept else {})
        if APPLICATIONS_KEY not in passwords:
            raise Unavailable(f"Secret {name} is missing in {self.home.namespace}")
        if binding.spec.pool and not grant.pool:
            raise Refused(f"spec.pool: {grant.subdomain} has no pool; set pool.enabled in its values")
        service = names.pool_service(grant.subdomain) if binding.spec.pool else grant.subdomain
        login, host = _login(binding, driver, passwords, accounts), f"{service}.{self.home.namespace}.svc"
        details = _details(login, host, grant.port, driver.capabilities if grant.tls else None)
        # Our authority says nothing of a certificate of the user's own.
        ours = (grant.tls or driver.capabilities.users) and not (accounts and accounts.reencrypted)
        if ours and (identity := self.secrets.get(names.IDENTITY)):
            details["ca.crt"] = identity.text()[names.AUTHORITY_ENTRY]
        if missing := sorted({each.key for each in binding.spec.env} - details.keys()):
            raise Refused(f"spec.env: the {grant.driver} driver has no {' and no '.join(missing)}")
        present = await self._find(binding)
        if present and not _is_ours(present):
            raise Refused(f"Secret {present.name} already exists and is not this Binding's")
        data = {key: value.encode() for key, value in details.items()}
        if present is None or present.data != data:
            metadata = {
                "name": binding.secret_name,
                "namespace": binding.metadata.namespace,
                "labels": names.MANAGED_BY | {names.COMPONENT_LABEL: "binding"},
                "ownerReferences": [BINDING.reference(binding)],
            }
            type_ = f"servicebinding.io/{details['type']}"
            await self.everywhere.apply(SECRET, {"metadata": metadata, "type": type_, "data": data})
        self._written[binding.full_name] = accounts.revision if accounts else ""

    def is_behind(self, binding: Binding, grant: SetBindable) -> bool:
        """Tell whether the Binding's Secret may have only a password that is running out."""
        has_one = binding.status.binding is not None and binding.metadata.namespace in grant.namespaces
        return has_one and grant.accounts not in ("", self._written.get(binding.full_name))

    def _accounts(self, subdomain: str) -> Accounts | None:
        secret = self.secrets.get(names.accounts_name(subdomain))
        return Accounts.from_entries(secret.data) if secret else None

    async def remove(self, binding: Binding) -> None:
        self._written.pop(binding.full_name, None)
        if (present := await self._find(binding)) and _is_ours(present):
            await self.everywhere.delete(SECRET, present)

    async def _find(self, binding: Binding) -> Secret | None:
        return await self.everywhere.get(SECRET, full_name(binding.metadata.namespace, binding.secret_name))


def _is_ours(secret: Secret) -> bool:
    """Recognise our Secret by its label. Its owner's UID changes when both are restored from a backup."""
    return secret.metadata.labels.get(names.COMPONENT_LABEL) == "binding"


def _login(binding: Binding, driver: Driver, passwords: Credentials, accounts: Accounts | None) -> Login:
    """Return the login that every engine accepts. Some may lack that of a Secret that was just edited."""
    login, user = driver.login(passwords), binding.spec.user or driver.username
    if accounts and user in accounts.users:
        current = accounts.users[user].current
        login = dataclasses.replace(login, username=current.username, password=current.password)
    elif user != driver.username:
        raise Refused(f"spec.user: {binding.spec.subdomain.name} has no user {user!r} with a password")
    return dataclasses.replace(login, database=binding.spec.database or login.database)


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
        "uri": login.scheme and f"{scheme}://{user}@{host}:{port}/{quote(login.database, safe='')}{query}",
        "sslmode": sslmode,
    }
    return {key: value for key, value in details.items() if value}
