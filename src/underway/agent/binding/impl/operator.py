"""The binding-operator serves the Bindings that name this Underway, from any namespace of its cluster.

It withdraws a Binding only when the Binding is deleted, or when the masters say so. Nothing changes while the
masters are silent.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Iterable, Iterator

from msgspec.structs import replace

from underway.agent.binding.impl.edits import edits
from underway.agent.binding.impl.secrets import BindingSecrets
from underway.agent.binding.impl.workloads import ClusterWorkloads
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
from underway.clusters.link import SetBindable
from underway.core import Clock, Refused, Supervisor, Terminating, Termination, Unavailable, WorkQueue
from underway.core.kube import (
    Conflict,
    Events,
    KubeModule,
    Manifest,
    Secret,
    Store,
    full_name,
    holding,
    status_change,
)
from underway.drivers import Drivers

ROLE = "binding-operator"

_FILL_S = 4.0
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
        self._grants: dict[str, SetBindable] = {}
        self._binding_now: set[str] = set()
        self._filled = asyncio.Event()
        self._filled_by = clock.now() + _FILL_S
        self._bindings: Store[Binding]
        self._workloads: ClusterWorkloads

    async def run(self) -> None:
        async with Supervisor() as services:
            self._bindings = await self._cluster.store_everywhere(services, BINDING)
            self._workloads = ClusterWorkloads(self._cluster, services, self._look_at_namespace)
            self._filled.set()
            await self._queue.run(edits(self._bindings), self._rechecks(), self._of_changed_credentials())

    async def set_bindable(self, grant: SetBindable) -> None:
        before, self._grants[grant.subdomain] = self._grants.get(grant.subdomain), grant
        try:
            async with asyncio.timeout(self._filled_by - self._clock.now()):
                await self._filled.wait()
        except TimeoutError:
            # A sub-domain that has no use for Bindings must not depend on them.
            if not grant.namespaces:
                return
            raise Unavailable("the agent cannot list Bindings; its log says why") from None
        affected = [each for each in self._ours() if each.spec.subdomain.name == grant.subdomain]
        for binding in affected if grant != before else ():
            self._queue.add(_key(binding))
        for binding in affected:
            in_force = _held(binding) or _key(binding) in self._binding_now
            if in_force and binding.metadata.namespace not in grant.namespaces:
                ready = binding.status.condition("Ready")
                why = f": {ready.message}" if ready and ready.reason == "WithdrawalFailed" else ""
                raise Unavailable(f"the Binding {_key(binding)} has yet to be withdrawn{why}")

    def bindable(self, subdomain: str) -> bool:
        return subdomain in self._grants and bool(self._grants[subdomain].namespaces)

    async def withdraw_all(self) -> None:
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
            self._queue.add(_key(binding))
        if held:
            raise Unavailable(f"the Binding {_key(held[0])} has yet to be withdrawn")

    def _ours(self) -> Iterator[Binding]:
        home = self._cluster.kube.namespace
        return (each for each in self._bindings.all() if each.spec.subdomain.namespace == home)

    def _look_at_namespace(self, namespace: str) -> None:
        for binding in self._ours():
            if binding.metadata.namespace == namespace and _held(binding):
                self._queue.add(_key(binding))

    async def _of_changed_credentials(self) -> AsyncIterator[str]:
        async for name in self._credentials.changes():
            secret = self._credentials.get(name)
            if secret and self.bindable(subdomain := secret.metadata.labels.get(names.SUBDOMAIN_LABEL, "")):
                for binding in [each for each in self._ours() if each.spec.subdomain.name == subdomain]:
                    yield _key(binding)

    async def _rechecks(self) -> AsyncIterator[str]:
        while True:
            await asyncio.sleep(_RECHECK_S)
            in_use = (each.spec.workload for each in self._ours() if _held(each))
            await self._workloads.watch_only({each.kind for each in in_use if each})
            for binding in list(self._ours()):
                yield _key(binding)

    async def _reconcile(self, key: str) -> None:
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
                await self._publish(
                    binding, None, None, "NoWord", f"the masters have not spoken of {subdomain}"
                )
        elif binding.deleting:
            if names.FINALIZER in binding.metadata.finalizers:
                await self._bindings.patch(key, holding(binding, False))
        elif self._termination.begun:
            await self._turn_away(binding)
        else:
            # An unknown sub-domain and a forbidden one get the same words, so that a stranger learns nothing.
            why = (
                f"the masters have told of no sub-domain {subdomain} that has {namespace} in its bindableFrom"
            )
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
        if not _held(binding):
            binding = await self._bindings.patch(_key(binding), holding(binding, True))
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
            holders = [
                f"Secret {binding.secret_name}",
                *(f"{each.kind} {each.name}" for each in sorted(wanted)),
            ]
            await self._publish(binding, True, True, "Bound", f"the details are in {', '.join(holders)}")

    async def _wanted(self, binding: Binding) -> set[WorkloadReference]:
        if binding.spec.workload is None:
            return set()
        found = await self._workloads.find(binding.metadata.namespace, binding.spec.workload)
        if len(found) > MAX_WORKLOADS:
            raise Refused(f"{len(found)} workloads match; the limit is {MAX_WORKLOADS}")
        return found

    async def _withdraw(self, binding: Binding) -> None:
        async with self._reporting(binding, "WithdrawalFailed", available=False):
            stuck = await self._edit(binding, binding.status.workloads, unbound, "Unbound")
            await self._secrets.remove(binding)
            binding = await self._note(binding, None, stuck)
            _raise_any(stuck)
        await self._bindings.patch(_key(binding), holding(binding, False))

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
        for each in sorted(workloads):
            try:
                if await self._workloads.edit(
                    binding.metadata.namespace, each, lambda old: change(old, binding)
                ):
                    self._events.normal(
                        ROLE, BINDING, binding, reason, f"{reason.lower()} {each.kind} {each.name}"
                    )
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
        """Show a failure in the status, and raise it again for a retry. A lost race is only retried."""
        try:
            yield
        except (Unavailable, Refused) as error:
            latest = self._bindings.get(_key(binding))
            if (
                latest
                and latest.metadata.generation == binding.metadata.generation
                and not isinstance(error, Conflict)
            ):
                await self._publish(latest, False, available, reason, str(error)[:2000])
            raise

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
        unchanged = {
            "op": "test",
            "path": "/metadata/resourceVersion",
            "value": before.metadata.resource_version,
        }
        return await self._bindings.patch_status(_key(before), [unchanged, *change])


def _key(binding: Binding) -> str:
    return full_name(binding.metadata.namespace, binding.name)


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
    lasting = [
        f"{each.kind} {each.name}: {error}"
        for each, error in failures.items()
        if not isinstance(error, Conflict)
    ]
    if failures:
        raise Refused("; ".join(lasting)) if lasting else Conflict("a workload has changed since it was read")
