"""This module reads each declared user's login from its Secret, and writes the Secrets that are ours."""

from dataclasses import dataclass

from underway.api import Subdomain, User, names
from underway.core import Refused
from underway.core.kube import Manifest, Secret
from underway.drivers import Credential, new_password, user_password_problem
from underway.drivers.capabilities import UserRules
from underway.masters.topology.impl.credentials import KeptSecrets
from underway.masters.topology.logins import secret_of


class Unusable(Refused):
    """A user's Secret is missing, or has no login that an engine could take."""

    def __init__(self, secret: str, why: str) -> None:
        super().__init__(f"Secret {secret} {why}")
        self.secret = secret


@dataclass(frozen=True)
class UserSecrets:
    kept: KeptSecrets
    subdomain: Subdomain
    rules: UserRules
    authority: str

    async def read(self, user: User, known: Credential | None) -> Credential:
        """Return the login. A Secret of ours that is missing is made, with `known` if there is that."""
        name = secret_of(self.subdomain.name, self.subdomain.spec, user.name)
        secret = self.kept.store.get(name) or await self.kept.named(name)
        if secret is None and user.secret:
            raise Unusable(name, f"is missing; it needs the `password` of {user.name!r}")
        if secret is None:
            secret = await self._create(name, known or Credential(user.name, new_password()))
        elif not user.secret:
            if secret.metadata.labels.get(names.SUBDOMAIN_LABEL) != self.subdomain.name:
                raise Unusable(
                    name, "exists and is not Underway's; to use it, name it in the user's `secret`"
                )
            if secret.data.get(names.AUTHORITY_ENTRY, b"") != self.authority.encode():
                await self.kept.store.patch(name, {"stringData": {names.AUTHORITY_ENTRY: self.authority}})
        if problem := user_password_problem(password := secret.data.get("password", b"")):
            raise Unusable(name, f"has a password that {problem}")
        username = secret.data.get("username", b"").decode(errors="replace") or user.name
        if username not in self.rules.logins(user.name) and (problem := self._problem(username)):
            raise Unusable(name, f"has the username {username!r}, which {problem}")
        return Credential(username, password.decode())

    def _problem(self, username: str) -> str | None:
        if not username.isprintable():
            return "has a line break or another control character"
        if any(username in self.rules.logins(each.name) for each in self.subdomain.spec.users):
            return "belongs to another user"
        return self.rules.name_problem(username)

    async def _create(self, name: str, login: Credential) -> Secret:
        # Like the applications' Secret, it has no owner, and so outlives the sub-domain with its volumes.
        metadata: Manifest = {"name": name, "labels": names.subdomain_labels(self.subdomain.name)}
        entries = {
            "username": login.username,
            "password": login.password,
            names.AUTHORITY_ENTRY: self.authority,
        }
        return await self.kept.store.create({"metadata": metadata, "stringData": entries})
