"""The subdomain-operator: takes one sub-domain's engines to its spec, and down again at the end."""

import asyncio
import contextlib
from collections.abc import Callable
from dataclasses import dataclass

from msgspec.structs import asdict

from underway.api import SUBDOMAIN, Subdomain, names
from underway.availability import Commit, HealthChecker, Keeper, Routed, Send, Snapshot, Standing, Wait
from underway.core import Backoff, Clock, Mailbox, Refused, Unavailable
from underway.datasets import DatasetOperators
from underway.drivers import Drivers
from underway.kube import Conflict, Events, Store
from underway.link import Agents, DropEngine, DropRoute, PutEngine, SetBindable
from underway.topology.datasets import dataset_wait, engines_of, held_for_data
from underway.topology.gates import blocked
from underway.topology.impl.credentials import KeptSecrets
from underway.topology.impl.publisher import Known, StatusPublisher
from underway.topology.rollout import next_step
from underway.topology.situation import Rollout

ROLE = "subdomain-operator"

_RECHECK_S = 1.0
_PAUSE_S = 0.5
_SILENT = Wait(
    "AgentSilent",
    "the agent is not connected; the engines go on as they are",
    f"kubectl get pods -l {names.COMPONENT_LABEL}=agent",
    patience_s=30,
)


class _Acted:
    """A step was taken, so there is more to decide before there is anything to report."""


@dataclass(frozen=True)
class Surroundings:
    """What all subdomain-operators share."""

    subdomains: Store[Subdomain]
    agents: Agents
    drivers: Drivers
    secrets: KeptSecrets
    publisher: StatusPublisher
    events: Events
    clock: Clock
    version: str


class SubdomainOperator:
    def __init__(
        self,
        name: str,
        keeper: Keeper,
        health: HealthChecker,
        datasets: DatasetOperators,
        around: Surroundings,
        on_finished: Callable[[], None],
    ) -> None:
        self._name = name
        self._keeper = keeper
        self._health = health
        self._datasets = datasets
        self._around = around
        self._on_finished = on_finished
        self._mailbox = Mailbox(f"{ROLE}-{name}")
        self._backoff = Backoff(cap_s=5)
        self._record_kept = False
        self._calm_at = 0.0
        self._unwritable_since: float | None = None
        self._told_bindable: tuple[int | None, SetBindable] | None = None
        self.finished = False

    def wake(self) -> None:
        self._mailbox.wake()

    async def run(self) -> None:
        await self._mailbox.serve(self._turn)

    async def _turn(self) -> float | None:
        subdomain = self._around.subdomains.get(self._name)
        if subdomain is None or self.finished:
            return None
        standing = self._keeper.standing()
        if standing and self._in_pause(standing):
            await asyncio.sleep(0.05)
            return 0
        rollout = self._rollout(subdomain, standing) if standing else None
        if rollout and (subdomain.spec.datasets or subdomain.status.datasets or self._datasets.running):
            rollout = await self._mind_datasets(subdomain, rollout)
        try:
            wait = await self._step(subdomain, rollout, standing)
            if not isinstance(wait, _Acted):
                await self._publish(subdomain, rollout, wait)
        except (Unavailable, Refused) as error:
            await self._report_failure(subdomain, rollout, error)
            return 0
        self._backoff.reset()
        return 0 if isinstance(wait, _Acted) else _RECHECK_S

    def _in_pause(self, standing: Standing) -> bool:
        """Clients wait on the keeper, or are about to. Other work would slow it, and status would flicker."""
        record, now = standing.snapshot.record, self._around.clock.now()
        if not (_holding_clients(standing.snapshot) or record.handover or record.phase == "Switching"):
            self._calm_at = now
        return 0 < now - self._calm_at < _PAUSE_S

    def _rollout(self, subdomain: Subdomain, standing: Standing) -> Rollout:
        around = self._around
        return Rollout(
            snapshot=standing.snapshot,
            spec=subdomain.spec,
            driver=around.drivers[subdomain.spec.driver],
            reports={name: heard.report for name, heard in sorted(around.agents.engines(self._name).items())},
            approved=frozenset(subdomain.metadata.annotations.get(names.APPROVED_ANNOTATION, "").split()),
            orders=subdomain.status.orders,
            now=around.clock.now(),
            blocked=blocked(subdomain.spec, around.version, around.drivers),
        )

    async def _mind_datasets(self, subdomain: Subdomain, rollout: Rollout) -> Rollout:
        engines = engines_of(rollout)
        if not _holding_clients(rollout.snapshot):
            await self._datasets.follow(subdomain, engines)
        # A silence is no outage.
        if engines.writable or rollout.record.active.engine not in rollout.snapshot.engines:
            self._unwritable_since = None
        elif self._unwritable_since is None:
            self._unwritable_since = rollout.now
        return held_for_data(rollout, subdomain, rollout.now - (self._unwritable_since or rollout.now))

    async def _step(
        self, subdomain: Subdomain, rollout: Rollout | None, standing: Standing | None
    ) -> Wait | _Acted | None:
        if rollout is None or standing is None:
            return await self._begin(subdomain)
        if self._around.agents.connection(names.HUB) is None:
            return _SILENT
        if subdomain.deleting:
            return await self._tear_down(rollout, standing)
        match step := next_step(rollout):
            case Commit():
                await self._keeper.amend(step)
            case Send():
                await self._around.agents.call(names.HUB, step.call)
                if isinstance(step.call, PutEngine):
                    self._require_understood(step.call)
            case _:
                unbinding = await self._set_bindable(rollout, subdomain.spec.bindable_from)
                return _root_cause(step, standing) or dataset_wait(subdomain) or unbinding
        return _Acted()

    async def _set_bindable(self, rollout: Rollout, namespaces: tuple[str, ...]) -> Wait | None:
        """The agent keeps it only in memory, so each new connection is told again."""
        agents = self._around.agents
        grant = SetBindable(self._name, rollout.spec.driver, rollout.snapshot.service_port, namespaces)
        if (told := (agents.connection(names.HUB), grant)) != self._told_bindable:
            self._told_bindable = None
            try:
                await agents.call(names.HUB, grant)
            except (Unavailable, Refused) as error:
                return Wait("Unbinding", str(error), "kubectl get bindings.underway.dev --all-namespaces")
            self._told_bindable = told
        return None

    def _require_understood(self, call: PutEngine) -> None:
        """An older agent drops the fields that it does not know."""
        heard = self._around.agents.engines(self._name).get(call.engine)
        if heard and heard.report.spec != call.spec:
            taken = asdict(heard.report.spec)
            lost = ", ".join(
                f"spec.{field}" for field, value in asdict(call.spec).items() if taken[field] != value
            )
            raise Refused(
                f"the agent of {heard.cluster} has not taken {lost} of {call.engine}; is it up to date?"
            )

    async def _begin(self, subdomain: Subdomain) -> Wait | _Acted:
        if subdomain.deleting:
            return self._finish()
        if wait := blocked(subdomain.spec, self._around.version, self._around.drivers):
            return wait
        record, adopted = await self._around.secrets.first_record(subdomain)
        change = {
            "metadata": {"resourceVersion": subdomain.metadata.resource_version},
            "status": {"record": record},
        }
        await self._around.subdomains.patch_status(self._name, change)
        if adopted:
            # From here on the copy only grows stale.
            await self._around.secrets.keep(self._name, None)
            message = (
                f"continuing from the kept record: {record.active.engine} was active in epoch {record.epoch}"
            )
            self._around.events.normal(ROLE, SUBDOMAIN, subdomain, "Adopted", message)
        return _Acted()

    async def _tear_down(self, rollout: Rollout, standing: Standing) -> Wait | _Acted:
        record, agents = rollout.record, self._around.agents
        if record.phase != "Stopped" or standing.snapshot.routed is not Routed.HELD:
            return standing.waiting or Wait("Stopping", "fencing the active", "underway status")
        if not self._record_kept:
            await self._around.secrets.keep(self._name, record)
            self._record_kept = True
        if not rollout.reports:
            # After an uninstall there is no agent to let a Binding go.
            if unbinding := await self._set_bindable(rollout, ()):
                return unbinding
            await agents.call(names.HUB, DropRoute(self._name))
            return self._finish()
        engine = min(rollout.reports, key=lambda engine: engine == record.active.engine)
        if rollout.reports[engine].phase != "Removing":
            await agents.call(names.HUB, DropEngine(engine, record.revision))
        return Wait("Removing", f"removing {engine}", f"kubectl describe engine {engine}", patience_s=180)

    def _finish(self) -> _Acted:
        self.finished = True
        self._on_finished()
        return _Acted()

    async def _publish(self, subdomain: Subdomain, rollout: Rollout | None, wait: Wait | None) -> None:
        clusters = {name: heard.cluster for name, heard in self._around.agents.engines(self._name).items()}
        standing = self._keeper.standing()
        known = (
            Known(rollout, clusters, self._health.finding(), standing.timed) if rollout and standing else None
        )
        await self._around.publisher.publish(subdomain, known, wait)

    async def _report_failure(self, subdomain: Subdomain, rollout: Rollout | None, error: Exception) -> None:
        if not isinstance(error, Conflict):
            # A step that keeps failing must not keep a namespace on the list.
            if rollout and not subdomain.deleting:
                await self._set_bindable(rollout, subdomain.spec.bindable_from)
            wait = Wait("StepFailed", str(error), f"kubectl logs deployment/{names.MASTERS}", patience_s=15)
            with contextlib.suppress(Unavailable, Refused):
                await self._publish(subdomain, rollout, wait)
        await asyncio.sleep(self._backoff.next_s())


def _holding_clients(snapshot: Snapshot) -> bool:
    return snapshot.record.phase == "Serving" and snapshot.routed is Routed.HELD


def _root_cause(own: Wait | None, standing: Standing) -> Wait | None:
    """The more urgent of our wait and the keeper's. Ours knows more about pods, so it wins a tie."""
    snapshot = standing.snapshot
    if own is None and not snapshot.routed_to_active:
        own = Wait("Routing", "the routers are being told", "underway status")
    if own and standing.waiting and own.reason in ("AwaitingPermit", "NotServing"):
        return standing.waiting
    return min(filter(None, (own, standing.waiting)), key=lambda wait: wait.patience_s, default=None)
