"""This module keeps the Secret of one running sub-domain whole.

A second Secret, which is deleted with the Subdomain, has the passwords as they were last accepted. That copy
lets even a new leader recognise an edit, and a deleted Secret is restored from it.
"""

import secrets
from collections.abc import Collection, Mapping

from underway.api import GROUP, SUBDOMAIN, Order, Subdomain, Wait, names
from underway.clusters.link import Agents
from underway.clusters.link.messages import RecallCredentials, Recalled
from underway.core import Clock, Refused, Unavailable
from underway.core.kube import Conflict, Events, Manifest, Secret, Store, provided
from underway.drivers import APPLICATIONS_KEY, Driver, password_keys, password_problem, passwords_in_force
from underway.masters.topology.impl.credentials import DRIVER_KEY, KeptSecrets

MISSING = "SecretMissing"

_ROLE = "subdomain-operator"
_RESTART_DUE = f"{GROUP}/restart-due"
_REFUSAL = f"{GROUP}/refused"
_AGAIN_S = 2.0


class Passwords:
    def __init__(self, name: str, kept: KeptSecrets, agents: Agents, events: Events, clock: Clock) -> None:
        self.entries: dict[str, str] | None = None
        """The Secret has these entries, or is about to have them again."""
        self._subdomain = name
        self._name = names.credentials_name(name)
        self._copy_name = names.kept_credentials_name(name)
        self._kept = kept
        self._store = kept.store
        self._agents = agents
        self._events = events
        self._clock = clock
        self._seen: tuple[Secret | None, Secret | None] = None, None
        self._authority = ""
        self._wait: Wait | None = None
        self._again_at: float | None = 0.0

    @property
    def settled(self) -> dict[str, str] | None:
        """Return the entries, if they take account of the Secrets as those are now."""
        unchanged = self._seen == (self._store.get(self._name), self._store.get(self._copy_name))
        return self.entries if unchanged and self._again_at is None else None

    @property
    def restart_due(self) -> bool:
        """Return whether the password has changed for engines that read it only when they start."""
        copy = self._store.get(self._copy_name)
        return copy is not None and _RESTART_DUE in copy.metadata.annotations

    async def tend(
        self, subdomain: Subdomain, driver: Driver, hosts: Collection[str], authority: str
    ) -> Wait | None:
        """Keep the Secret and its copy in order. A failure here holds up no other step.

        `hosts` are the clusters that have the sub-domain's engines.
        """
        now, (given, copy) = self._clock.now(), self._seen
        self._seen = self._store.get(self._name), self._store.get(self._copy_name)
        unchanged = self._seen[0] is given and self._seen[1] is copy and authority in ("", self._authority)
        self._authority = authority or self._authority
        if unchanged and (self._again_at is None or now < self._again_at):
            return self._wait
        self._again_at = now + _AGAIN_S
        try:
            # In an upgrade, the masters start before they have the right to watch.
            if not self._store.filled.is_set():
                if self.entries is None and (given := await self._kept.read(self._subdomain)):
                    self._accept(subdomain, driver, passwords_in_force(driver, given.data, {}), given.data)
                return None
            self._wait = await self._mend(subdomain, driver, hosts)
        except Conflict:
            return self._wait
        except (Unavailable, Refused) as error:
            self._wait = self._failure(error)
            return self._wait
        if not (self._wait and self._wait.reason == MISSING):
            self._again_at = None
        return self._wait

    async def order_restarts(self, subdomain: Subdomain, subdomains: Store[Subdomain]) -> None:
        """Order a restart of each engine. An engine that has an order already restarts for that one."""
        record, orders = subdomain.status.record, subdomain.status.orders
        why = f"it takes the new password in Secret {self._name} only when it starts"
        new = [
            Order(id=secrets.token_hex(4), engine=engine, action="Restart", why=why, by_person=True)
            for engine in (record.members if record else ())
            if not any(order.engine == engine for order in orders)
        ]
        change: list[Manifest] = [
            provided("/status/orders", orders),
            {"op": "add", "path": "/status/orders", "value": (*orders, *new)},
        ]
        await subdomains.patch_status(subdomain.name, change)
        await self._store.patch(self._copy_name, {"metadata": {"annotations": {_RESTART_DUE: None}}})

    async def _mend(self, subdomain: Subdomain, driver: Driver, hosts: Collection[str]) -> Wait | None:
        # A Secret that was made anew by hand lacks our labels, and so is not in the store.
        given, copy = self._seen[0] or await self._kept.read(self._subdomain), self._seen[1]
        data = given.data if given else {}
        current = self._kept.owned(subdomain, self._copy_name) is not None
        before = copy.data if copy and current else _encoded(self.entries or {})
        passwords, note, fresh = passwords_in_force(driver, data, before), "", False
        if passwords.keys() != password_keys(driver):
            recalled, unasked = await self._recall(driver, hosts)
            if recalled:
                before = _encoded(recalled.passwords)
                passwords = passwords_in_force(driver, data, before)
                if recalled.from_pod:
                    note = "; they are from a running engine, and lack any change since its start"
            elif given is None or unasked or self._running_with_others(subdomain):
                return self._missing(unasked)
            else:
                passwords = passwords_in_force(driver, _encoded(driver.new_credentials()) | data, {})
                note, fresh = "; no copy was left, so they are new", True
        entries = self._accept(subdomain, driver, passwords, data)
        known = before.get(APPLICATIONS_KEY)
        changed = known is not None and known != passwords[APPLICATIONS_KEY].encode()
        given = await self._write_given(subdomain, given, entries, changed, note)
        if not (copy and current and copy.data == _encoded(passwords)):
            restart = subdomain.spec.custom is not None and (changed or fresh)
            await self._kept.put(
                subdomain, self._copy_name, passwords, {_RESTART_DUE: "true"} if restart else {}
            )
        return self._refusal(given)

    def _accept(
        self, subdomain: Subdomain, driver: Driver, passwords: Mapping[str, str], given: Mapping[str, bytes]
    ) -> dict[str, str]:
        rules, username = driver.capabilities.users, given.get("username", b"").decode(errors="replace")
        if not (rules and username in rules.logins(driver.username)):
            username = (self.entries or {}).get("username", driver.username)
        self.entries = {DRIVER_KEY: subdomain.spec.driver, "username": username, **passwords}
        if self._authority:
            self.entries[names.AUTHORITY_ENTRY] = self._authority
        return self.entries

    async def _recall(self, driver: Driver, hosts: Collection[str]) -> tuple[Recalled | None, list[str]]:
        """Return the best passwords that the agents have, and the clusters that could not be asked."""
        answers, unasked = [], []
        for cluster in sorted(hosts):
            try:
                answers.append(await self._agents.ask(cluster, RecallCredentials(self._subdomain), Recalled))
            except (Unavailable, Refused):
                unasked.append(cluster)
        whole = (each for each in answers if each.passwords.keys() == password_keys(driver))
        return min(whole, key=lambda each: each.from_pod, default=None), unasked

    def _running_with_others(self, subdomain: Subdomain) -> bool:
        """Return whether a stock engine is running.

        Its pod has a shell, so its passwords will yet be read.
        """
        running = any(heard.report.runs for heard in self._agents.reports(self._subdomain))
        return running and subdomain.spec.custom is None

    async def _write_given(
        self, subdomain: Subdomain, given: Secret | None, entries: dict[str, str], changed: bool, note: str
    ) -> Secret:
        labels = names.subdomain_labels(self._subdomain)
        if given is None:
            metadata: Manifest = {"name": self._name, "labels": labels}
            given = await self._store.create({"metadata": metadata, "stringData": entries})
            message = f"Secret {self._name} was deleted, and has its passwords again{note}"
            self._events.warning(_ROLE, SUBDOMAIN, subdomain, "SecretRestored", message)
            return given
        wrong = {key: value for key, value in entries.items() if given.data.get(key) != value.encode()}
        refusal = was = given.metadata.annotations.get(_REFUSAL)
        if APPLICATIONS_KEY in wrong and APPLICATIONS_KEY in given.data:
            refusal = password_problem(given.data[APPLICATIONS_KEY])
        elif changed:
            refusal = None
        if wrong or refusal != was or not labels.items() <= given.metadata.labels.items():
            metadata = {
                "resourceVersion": given.metadata.resource_version,
                "labels": labels,
                "annotations": {_REFUSAL: refusal},
            }
            given = await self._store.patch(self._name, {"metadata": metadata, "stringData": wrong})
        wrong.pop(names.AUTHORITY_ENTRY, None)
        if wrong.keys() - {APPLICATIONS_KEY} or (wrong and not refusal):
            why = note or "; only `password` can be edited, and `underway rotate` changes the others"
            message = f"wrote {', '.join(sorted(wrong))} of Secret {self._name} again{why}"
            self._events.warning(_ROLE, SUBDOMAIN, subdomain, "SecretMended", message)
        return given

    def _missing(self, unasked: list[str]) -> Wait:
        message = f"Secret {self._name} is missing; engines that run go on, but none can start or take over. "
        if unasked:
            message += f"The agent of {unasked[0]} may have its passwords, and has yet to answer"
            return Wait(MISSING, message, "underway status", patience_s=0)
        message += (
            "No copy of its passwords is left: restore it from a backup, or create it empty to get new ones. "
            "The data stays either way"
        )
        return Wait(MISSING, message, f"kubectl create secret generic {self._name}", patience_s=0)

    def _failure(self, error: Exception) -> Wait:
        if self._seen[0] is None:
            message = f"Secret {self._name} is missing, and cannot be made again: {error}"
            return Wait(MISSING, message, f"kubectl logs deployment/{names.MASTERS}", patience_s=0)
        message = f"cannot keep Secret {self._name} and its copy {self._copy_name} in order: {error}"
        return Wait("StepFailed", message, f"kubectl describe secret {self._name}", patience_s=15)

    def _refusal(self, given: Secret) -> Wait | None:
        if not (problem := given.metadata.annotations.get(_REFUSAL)):
            return None
        message = (
            f"the new password in Secret {self._name} {problem}, so the earlier one was put back and goes on "
            "working. Set another, or accept that"
        )
        return Wait("PasswordRefused", message, f"kubectl annotate secret {self._name} {_REFUSAL}-", 0)


def _encoded(entries: Mapping[str, str]) -> dict[str, bytes]:
    return {key: value.encode() for key, value in entries.items()}
