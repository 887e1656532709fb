"""The binding-operator serves the Bindings that name this Underway, from any namespace of its cluster.

It withdraws a Binding only when the Binding is deleted, or when the masters say so. Nothing changes while the
masters are silent.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Iterable, Iterator

from msgspec.structs import replace

from underway.agent.binding.impl.rights import NamespaceRights
from underway.agent.binding.impl.secrets import BindingSecrets
from underway.agent.binding.impl.workloads import ClusterWorkloads, edits
from underway.agent.binding.projection import bound, unbound
from underway.api import (
    BINDING,
    MAX_WORKLOADS,
    Binding,
    Finding,
    SecretReference,
    WorkloadReference,
    conditions,
    names,
)
from underway.clusters.link.messages import BINDING_BEHIND, SetBindable
from underway.core import Clock, Refused, Supervisor, Terminating, Termination, Unavailable, WorkQueue
from underway.core.kube import (
    Conflict,
    Events,
    Forbidden,
    KubeModule,
    Manifest,
    Secret,
    Store,
    holding,
    provided,
    status_change,
)
from underway.drivers import Drivers

_GIVE_RIGHTS = "; the agent gets its rights here if `bindings.namespaces` in Underway's values has {}"

ROLE = "binding-operator"

_FILL_S = 4.0
_NEW_RIGHTS_S = 10.0
"""A new RoleBinding, or a new list in the admission policy, takes effect a moment after it is written."""
_RECHECK_S = 60.0
"""The Bindings' own Secrets are not watched, so that the agent need not list those of other namespaces."""


class BindingOperator:
    def __init__(
        self,
        cluster: KubeModule,
        secrets: Store[Secret],
        events: Events,
        drivers: Drivers,
        termination: Termination,
        clock: Clock,
    ) -> None:
        self._termination = termination
        self._withdrawing_all = False
        self._cluster = cluster
        self._events = events
        self._clock = clock
        self._credentials = secrets
        self._secrets = BindingSecrets(cluster.kube, cluster.everywhere, secrets, drivers)
        self._queue = WorkQueue(ROLE, self._reconcile)
        self._namespaces = WorkQueue(ROLE, self._tidy, workers=1)
        self._forbidden_since: dict[str, float] = {}
        self._grants: dict[str, SetBindable] = {}
        self._binding_now: set[str] = set()
        self._filled = asyncio.Event()
        self._filled_by = clock.now() + _FILL_S
        self._bindings: Store[Binding]
        self._workloads = ClusterWorkloads(cluster, self._look_at_namespace)
        self._rights: NamespaceRights

    async def run(self) -> None:
        async with Supervisor() as services:
            self._bindings = await self._cluster.store_everywhere(services, BINDING)
            self._rights = NamespaceRights(self._cluster, services)
            self._filled.set()
            services.start("namespaces", lambda: self._namespaces.run(self._of_changed_rights()))
            try:
                await self._queue.run(
                    edits(self._bindings),
                    self._rechecks(),
                    self._of_changed_credentials(),
                    self._once_rights_are_known(),
                )
            finally:
                await self._workloads.close()

    async def set_bindable(self, grant: SetBindable) -> None:
        """Set the namespaces that may bind to a sub-domain, with immediate effect.

        Raise `Unavailable`, naming the Binding, while one from any other namespace is still bound.
        """
        before, self._grants[grant.subdomain] = self._grants.get(grant.subdomain), grant
        try:
            async with asyncio.timeout(self._filled_by - self._clock.now()):
                await self._filled.wait()
        except TimeoutError:
            # A sub-domain that has no use for Bindings must not depend on them.
            if not grant.namespaces:
                return
            raise Unavailable("the agent cannot list Bindings; its log says why") from None
        affected = self._of(grant.subdomain)
        for binding in affected if grant != before else ():
            self._queue.add(binding.full_name)
        for binding in affected:
            in_force = _held(binding) or binding.full_name in self._binding_now
            if in_force and binding.metadata.namespace not in grant.namespaces:
                ready = binding.status.condition("Ready")
                why = f": {ready.message}" if ready and ready.reason == "WithdrawalFailed" else ""
                raise Unavailable(f"the Binding {binding.full_name} has yet to be withdrawn{why}")
        for binding in affected:
            if self._secrets.is_behind(binding, grant):
                raise Unavailable(f"the Binding {binding.full_name} {BINDING_BEHIND}")

    def bindable(self, subdomain: str) -> bool:
        return subdomain in self._grants and bool(self._grants[subdomain].namespaces)

    async def withdraw_all(self) -> None:
        """Withdraw every Binding, because the agent is terminating.

        Raise `Unavailable`, naming the Binding, while one is still bound.
        """
        await self._filled.wait()
        self._withdrawing_all = True
        # List from the API server: the cache may have yet to hear of work that was cancelled half-way.
        home = self._cluster.kube.namespace
        listed = await self._cluster.everywhere.list(BINDING)
        # A Binding that has just been let go is Ready until it is turned away.
        held = [
            each for each in listed if each.spec.subdomain.namespace == home and (_held(each) or _ready(each))
        ]
        for binding in held:
            self._queue.add(binding.full_name)
        if held:
            raise Unavailable(f"the Binding {held[0].full_name} has yet to be withdrawn")
        await self._rights.give_up_all()

    def _ours(self) -> Iterator[Binding]:
        home = self._cluster.kube.namespace
        return (each for each in self._bindings.all() if each.spec.subdomain.namespace == home)

    def _of(self, subdomain: str) -> list[Binding]:
        return [each for each in self._ours() if each.spec.subdomain.name == subdomain]

    def _look_at_namespace(self, namespace: str) -> None:
        for binding in self._ours():
            if binding.metadata.namespace == namespace and _held(binding):
                self._queue.add(binding.full_name)

    async def _of_changed_credentials(self) -> AsyncIterator[str]:
        async for name in self._credentials.changes():
            secret = self._credentials.get(name)
            if secret and self.bindable(subdomain := secret.metadata.labels.get(names.SUBDOMAIN_LABEL, "")):
                for binding in self._of(subdomain):
                    yield binding.full_name

    async def _rechecks(self) -> AsyncIterator[str]:
        while True:
            await asyncio.sleep(_RECHECK_S)
            for binding in list(self._ours()):
                yield binding.full_name

    async def _once_rights_are_known(self) -> AsyncIterator[str]:
        """Yield what is bound, since the last release has bound it without a RoleBinding."""
        await self._rights.known()
        for binding in list(filter(_held, self._ours())):
            yield binding.full_name

    async def _of_changed_rights(self) -> AsyncIterator[str]:
        async for namespace in self._rights.changes():
            self._look_at_namespace(namespace)
            yield namespace

    def _at_work_in(self, namespace: str) -> list[Binding]:
        there = (each for each in self._ours() if each.metadata.namespace == namespace)
        return [each for each in there if _held(each) or each.full_name in self._binding_now]

    async def _tidy(self, namespace: str) -> None:
        """Give up the watches and the rights that no Binding in the namespace needs any more."""
        named = (each.spec.workload for each in self._at_work_in(namespace))
        await self._workloads.watch_only(namespace, {each.kind for each in named if each})
        await self._rights.give_up(namespace, lambda: bool(self._at_work_in(namespace)))

    async def _reconcile(self, key: str) -> None:
        try:
            await self._serve(key)
        finally:
            self._namespaces.add(key.partition("/")[0])
        self._forbidden_since.pop(key, None)

    async def _serve(self, key: str) -> None:
        binding = self._bindings.get(key)
        if binding is None or binding.spec.subdomain.namespace != self._cluster.kube.namespace:
            return
        subdomain, namespace = binding.spec.subdomain.name, binding.metadata.namespace
        grant = self._grants.get(subdomain)
        if grant and namespace in grant.namespaces and not (binding.deleting or self._withdrawing_all):
            self._binding_now.add(key)
            try:
                async with self._termination.forbidding():
                    await self._bind(binding, grant)
            except Terminating:
                await self._turn_away(self._bindings.get(key) or binding)
            finally:
                self._binding_now.remove(key)
        elif _held(binding) and (grant or binding.deleting or self._withdrawing_all):
            await self._withdraw(binding)
        elif _held(binding):
            if binding.status.observed_generation != binding.metadata.generation:
                why = f"the masters have not told the agent about {subdomain}"
                await self._publish(binding, None, None, "NoWord", why)
        elif binding.deleting:
            if names.FINALIZER in binding.metadata.finalizers:
                await self._bindings.patch(key, holding(binding, False))
        elif self._termination.begun:
            await self._turn_away(binding)
        else:
            # An unknown sub-domain and a forbidden one get the same words, so that a stranger learns nothing.
            why = f"the masters know no sub-domain {subdomain} that has {namespace} in its bindableFrom"
            await self._publish(binding, False, False, "NotBindable", why)

    async def _turn_away(self, binding: Binding) -> None:
        """Refuse a Binding because the agent is terminating.

        A Binding that is bound already stays so until the engines have gone.
        """
        if not _held(binding):
            await self._publish(binding, False, False, "NotBindable", "this cluster's agent is terminating")

    async def _bind(self, binding: Binding, grant: SetBindable) -> None:
        if not _begun(binding):
            binding = await self._publish(binding, None, None, "Binding", "its Secret is being written")
        # The rights come before the finalizer, since without them the Binding could never be withdrawn.
        async with self._reporting(binding, "SecretFailed", available=False):
            await self._rights.take(binding.metadata.namespace)
        if not _held(binding):
            binding = await self._bindings.patch(binding.full_name, holding(binding, True))
        async with self._reporting(binding, "SecretFailed", available=False):
            await self._secrets.write(binding, grant)
        async with self._reporting(binding, "ProjectionFailed", available=True):
            wanted = await self._wanted(binding)
            # The workloads are recorded first, so that no crash can leave one bound and forgotten.
            binding = await self._note(binding, binding.secret_name, {*binding.status.workloads, *wanted})
            failures = await self._edit(binding, wanted, bound, "Bound")
            stuck = await self._edit(binding, set(binding.status.workloads) - wanted, unbound, "Unbound")
            binding = await self._note(binding, binding.secret_name, {*wanted, *stuck})
            _raise_any(failures | stuck)
        if binding.spec.workload and not wanted:
            why = f"no {binding.spec.workload.kind} in {binding.metadata.namespace} matches spec.workload"
            await self._publish(binding, False, True, "NoWorkload", why)
        else:
            workloads = (f"{each.kind} {each.name}" for each in sorted(wanted))
            holders = ", ".join([f"Secret {binding.secret_name}", *workloads])
            await self._publish(binding, True, True, "Bound", f"the details are in {holders}")

    async def _wanted(self, binding: Binding) -> set[WorkloadReference]:
        if binding.spec.workload is None:
            return set()
        found = await self._workloads.find(binding.metadata.namespace, binding.spec.workload)
        if len(found) > MAX_WORKLOADS:
            raise Refused(f"{len(found)} workloads match; the limit is {MAX_WORKLOADS}")
        return found

    async def _withdraw(self, binding: Binding) -> None:
        async with self._reporting(binding, "WithdrawalFailed", available=False):
            if not await self._rights.going(binding.metadata.namespace):
                await self._rights.take(binding.metadata.namespace)
                stuck = await self._edit(binding, binding.status.workloads, unbound, "Unbound")
                await self._secrets.remove(binding)
                binding = await self._note(binding, None, stuck)
                _raise_any(stuck)
        await self._bindings.patch(binding.full_name, holding(binding, False))

    async def _edit(
        self,
        binding: Binding,
        workloads: Iterable[WorkloadReference],
        change: Callable[[Manifest, Binding], Manifest],
        reason: str,
    ) -> dict[WorkloadReference, Exception]:
        """Apply `change` to each workload, and return the failures.

        One failure holds up no other workload.
        """
        failures: dict[WorkloadReference, Exception] = {}
        namespace = binding.metadata.namespace
        for each in sorted(workloads):
            try:
                if await self._workloads.edit(namespace, each, lambda old: change(old, binding)):
                    message = f"{reason.lower()} {each.kind} {each.name}"
                    self._events.normal(ROLE, BINDING, binding, reason, message)
            except (Unavailable, Refused) as error:
                failures[each] = error
        return failures

    async def _note(
        self, binding: Binding, secret: str | None, workloads: Iterable[WorkloadReference]
    ) -> Binding:
        reference = SecretReference(name=secret) if secret else None
        return await self._write(binding, binding=reference, workloads=tuple(sorted(workloads)))

    @contextlib.asynccontextmanager
    async def _reporting(self, binding: Binding, reason: str, available: bool) -> AsyncIterator[None]:
        """Show a failure in the status, and raise it again for a retry. One that passes is only retried."""
        try:
            yield
        except (Unavailable, Refused) as error:
            latest = self._bindings.get(binding.full_name)
            same_spec = latest and latest.metadata.generation == binding.metadata.generation
            if latest and same_spec and not self._may_pass(binding, error):
                lacks_rights = "is forbidden: User" in str(error)
                remedy = _GIVE_RIGHTS.format(binding.metadata.namespace) if lacks_rights else ""
                await self._publish(latest, False, available, reason, str(error)[:2000] + remedy)
            raise

    def _may_pass(self, binding: Binding, error: Exception) -> bool:
        if isinstance(error, Forbidden):
            now = self._clock.now()
            return now - self._forbidden_since.setdefault(binding.full_name, now) < _NEW_RIGHTS_S
        return isinstance(error, Conflict)

    async def _publish(
        self, binding: Binding, ready: bool | None, available: bool | None, reason: str, message: str
    ) -> Binding:
        secret = (
            ("Available", f"Secret {binding.secret_name} has the details") if available else (reason, message)
        )
        findings = Finding("Ready", ready, reason, message), Finding("ServiceAvailable", available, *secret)
        generation = binding.metadata.generation
        now = conditions(findings, binding.status, generation, self._clock.date())
        written = await self._write(binding, conditions=now, observed_generation=generation)
        if ready is False and now != binding.status.conditions:
            self._events.warning(ROLE, BINDING, binding, reason, message)
        return written

    async def _write(self, before: Binding, /, **fields: object) -> Binding:
        if not (change := status_change(before.status, replace(before.status, **fields))):
            return before
        unchanged = provided("/metadata/resourceVersion", before.metadata.resource_version)
        return await self._bindings.patch_status(before.full_name, [unchanged, *change])


def _begun(binding: Binding) -> bool:
    ready = binding.status.condition("Ready")
    return ready is not None and ready.reason != "NotBindable"


def _ready(binding: Binding) -> bool:
    return not binding.deleting and binding.status.holds("Ready", binding.metadata.generation)


def _held(binding: Binding) -> bool:
    """Return whether the Binding has our finalizer, and work on it has begun.

    Anyone can add a finalizer, and that alone must not hold up a sub-domain.
    """
    return names.FINALIZER in binding.metadata.finalizers and _begun(binding)


def _raise_any(failures: dict[WorkloadReference, Exception]) -> None:
    lasting = {each: error for each, error in failures.items() if not isinstance(error, Conflict)}
    if lasting:
        kind = Forbidden if all(isinstance(error, Forbidden) for error in lasting.values()) else Refused
        raise kind("; ".join(f"{each.kind} {each.name}: {error}" for each, error in lasting.items()))
    if failures:
        raise Conflict("a workload has changed since it was read")
