"""This module finds the passwords with which the agent logs in to a sub-domain's engines.

They come from the Secret, and outlast it in memory. Failing both, a running pod has them in its environment.
"""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from underway.agent.engine.impl.children import components, pod_name
from underway.agent.engine.impl.dependencies import Dependencies
from underway.agent.engine.impl.pod_specs import has_certificate
from underway.agent.engine.impl.pod_states import not_running, run_of
from underway.agent.engine.impl.tasks import run_script
from underway.api import Engine, names
from underway.clusters.link.messages import Recalled
from underway.core import Refused, Unavailable, until_set
from underway.core.kube import SECRET, LateStore, Pod, Secret
from underway.drivers import (
    Accounts,
    Credentials,
    Driver,
    Launch,
    Session,
    password_keys,
    passwords_in_force,
)
from underway.drivers.capabilities import Trust, engines_trust

_EXEC_S = 1.5
_FILL_S = 1.0
_ASK_POD_AGAIN_S = 5.0


class NoCredentials(Unavailable):
    """The agent has no credentials with which to try a login. That says nothing about the engine."""


@dataclass(frozen=True)
class _Environment:
    run: str
    read_at: float
    passwords: Credentials | None = field(repr=False)


class SharedSecret:
    def __init__(
        self, subdomain: str, driver: Driver, secrets: LateStore[Secret], deps: Dependencies
    ) -> None:
        self._name = names.credentials_name(subdomain)
        self._kept_name = names.kept_credentials_name(subdomain)
        self._subdomain = subdomain
        self._accounts_name = names.accounts_name(subdomain)
        self._accounts_from: Secret | None = None
        self._accounts: Accounts | None = None
        self._trust: Trust | None = None
        self._unlocked: dict[str, str] = {}
        self._driver = driver
        self._keys = password_keys(driver)
        self._secrets = secrets
        self._deps = deps
        self._reading = asyncio.Lock()
        self._read_from: tuple[Secret | None, Secret | None] = None, None
        self._passwords: Credentials | None = None
        self._environments: dict[str, _Environment] = {}

    def accounts(self) -> Accounts | None:
        """Return the accounts, which outlast their Secret in memory."""
        if (secret := self._secrets.get(self._accounts_name)) is not self._accounts_from:
            found = Accounts.from_entries(secret.data) if secret else None
            # A member that only had Bindings has been given none of Underway's own logins.
            self._accounts_from, self._accounts = secret, found if found and found.own else self._accounts
        return self._accounts

    def certificate(self) -> bytes | None:
        """Return the certificate that the engines should show."""
        secret = self._secrets.get(names.certificate_name(self._subdomain))
        return secret.data.get("tls.crt") if secret else None

    async def trust(self, engine: Engine, pod: Pod) -> Trust | None:
        """Return how to verify the engine, if its pod has a certificate. The accounts are known by then."""
        if not (has_certificate(pod) or engine.spec.users):
            return None
        await until_set(self._secrets.filled, _FILL_S)
        if not has_certificate(pod):
            return None
        if identity := self._secrets.get(names.IDENTITY):
            self._trust = engines_trust(self._subdomain, identity.text())
        if self._trust is None:
            raise NoCredentials(f"Secret {names.IDENTITY} is missing")
        return self._trust

    async def log_in(
        self, engine: Engine, pod: Pod, connect: Callable[[Credentials], Awaitable[Session]]
    ) -> Session:
        if (passwords := await self._read()) is None:
            if own := await self._of_pod(engine, pod):
                return await connect(own)
            if why := not_running(pod):
                raise Unavailable(why)
            raise NoCredentials(f"Secret {self._name} is missing")
        try:
            return await connect(passwords)
        except Refused:
            # The pod may have started before a rotation, or while the Secret was edited.
            if (own := await self._of_pod(engine, pod)) and own != passwords:
                with contextlib.suppress(Refused):
                    return await connect(own)
            await self._unlock(engine, pod)
            raise

    async def _unlock(self, engine: Engine, pod: Pod) -> None:
        """Have the next start reset passwords that someone has changed in the data, as by a restore."""
        launch = self._driver.launch(engine.name, engine.spec)
        if isinstance(launch, Launch) and launch.unlock and self._unlocked.get(engine.name) != run_of(pod):
            with contextlib.suppress(Unavailable, Refused):
                await run_script(self._deps.kube, pod.name, launch.unlock, _EXEC_S)
                self._unlocked[engine.name] = run_of(pod)

    async def passwords_in(self, engine: Engine, pod: Pod) -> set[str]:
        """Return every password that the pod's log could hold. The pod may have started with earlier ones."""
        known, own = await self._read(), await self._of_pod(engine, pod)
        if not (known or own):
            raise NoCredentials(f"Secret {self._name} is missing")
        accounts = self.accounts()
        return {*(known or {}).values(), *(own or {}).values(), *(accounts.passwords() if accounts else ())}

    async def recall(self, engines: list[Engine]) -> Recalled:
        if passwords := self._known():
            return Recalled(dict(passwords))
        running = [(each, pod) for each in engines if (pod := self._deps.pods.get(pod_name(each.name)))]
        # The newest pod has seen the latest password.
        running.sort(key=lambda each: each[1].metadata.creation_timestamp or "", reverse=True)
        found = await asyncio.gather(*(self._of_pod(*each) for each in running))
        return Recalled(dict(next(filter(None, found), {})), from_pod=True)

    def _known(self) -> Credentials | None:
        """Return the passwords. Every probe asks, so they are worked out only when a Secret has changed."""
        given, kept = self._secrets.get(self._name), self._secrets.get(self._kept_name)
        if given is not self._read_from[0] or kept is not self._read_from[1]:
            self._read_from = given, kept
            self._take(given, kept)
        return self._passwords

    def _take(self, given: Secret | None, kept: Secret | None) -> None:
        found = passwords_in_force(self._driver, given.data if given else {}, kept.data if kept else {})
        if found.keys() == self._keys:
            self._passwords = found

    async def _read(self) -> Credentials | None:
        async with self._reading:
            # In an upgrade, the agent starts before it has the right to watch.
            if self._known() is None and not self._secrets.filled.is_set():
                try:
                    self._take(await self._deps.kube.get(SECRET, self._name), None)
                except (Unavailable, Refused) as error:
                    raise NoCredentials(str(error)) from error
            return self._passwords

    async def _of_pod(self, engine: Engine, pod: Pod) -> Credentials | None:
        now, last = self._deps.clock.now(), self._environments.get(engine.name)
        again = last and not last.passwords and now >= last.read_at + _ASK_POD_AGAIN_S
        if last is None or last.run != run_of(pod) or again:
            last = _Environment(run_of(pod), now, await self._read_environment(engine, pod))
            self._environments[engine.name] = last
        return last.passwords

    async def _read_environment(self, engine: Engine, pod: Pod) -> Credentials | None:
        """Read the passwords from the pod. Return None if the container does not run, or has no shell."""
        variables = self._driver.launch(engine.name, engine.spec).secrets
        script = "printf '%s\\n' " + " ".join(f'"${name}"' for name in variables)
        main = next((each for each in components(engine) if each.main), None)
        container = main.template["spec"]["containers"][0]["name"] if main else names.ENGINE_CONTAINER
        with contextlib.suppress(Unavailable, Refused):
            output = await self._deps.kube.execute(pod.name, container, ["sh", "-c", script], _EXEC_S)
            values = output.text.splitlines()
            if output.exit_code == 0 and len(values) == len(variables) and all(values):
                return dict(zip(variables.values(), values, strict=True))
        return None


class SharedSecrets:
    """This class keeps each sub-domain's `SharedSecret` for as long as an engine holds on to it."""

    def __init__(self, secrets: LateStore[Secret], deps: Dependencies) -> None:
        self._secrets = secrets
        self._deps = deps
        self._shared: WeakValueDictionary[tuple[str, str], SharedSecret] = WeakValueDictionary()

    def of(self, engine: Engine) -> SharedSecret:
        subdomain, driver = key = engine.spec.subdomain, engine.spec.driver
        new = SharedSecret(subdomain, self._deps.drivers[driver], self._secrets, self._deps)
        return self._shared.setdefault(key, new)

    async def recall(self, subdomain: str) -> Recalled:
        engines = list(self._deps.engines.labelled(names.SUBDOMAIN_LABEL, subdomain))
        return await self.of(engines[0]).recall(engines) if engines else Recalled({})
