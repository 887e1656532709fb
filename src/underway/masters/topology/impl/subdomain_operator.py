"""The subdomain-operator brings one sub-domain's engines to its spec, and takes them down at the end."""

import asyncio
import dataclasses
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import asdict

from underway import __version__
from underway.api import SUBDOMAIN, Finding, Record, Subdomain, Wait, names
from underway.availability import (
    AT_REST,
    AvailabilityModule,
    Commit,
    FailoverController,
    Routed,
    Send,
    Snapshot,
    Standing,
)
from underway.clusters.link import Agents, Fate
from underway.clusters.link.messages import DropEngine, DropRoute, EngineCall, PutEngine
from underway.clusters.placement import Launches
from underway.core import Clock, LoopBatcher, Mailbox, Pace, RateLimiter, Refused
from underway.core.kube import Events, Retries, Store, if_unchanged, unhurried
from underway.datasets.operator import DatasetFollowers
from underway.drivers import Drivers
from underway.masters.topology.datasets import dataset_wait, engines_of, held_for_data
from underway.masters.topology.impl.config_sync import ConfigSync
from underway.masters.topology.impl.credentials import DRIVER_KEY, KeptSecrets
from underway.masters.topology.impl.durations import Durations
from underway.masters.topology.impl.leader_grace import LeaderGrace
from underway.masters.topology.impl.logins import Logins
from underway.masters.topology.impl.passwords import MISSING
from underway.masters.topology.impl.publisher import Known, StatusPublisher
from underway.masters.topology.impl.update_turn import UpdateTurn, update_rate_limiter
from underway.masters.topology.placing import demand, in_flight
from underway.masters.topology.rollout import next_step
from underway.masters.topology.routers import await_routers
from underway.masters.topology.situation import Rollout
from underway.masters.topology.specs import why_blocked
from underway.masters.topology.steering import prepare_switchover, steered
from underway.masters.topology.teardown import teardown_step
from underway.masters.topology.waits import agent_silent, most_urgent, root_cause

ROLE = "subdomain-operator"

_WAITING = Pace(shortest_s=0.25, longest_s=2.0, items_per_s=200)
_IDLE = Pace(shortest_s=1.0, longest_s=20.0, items_per_s=50)
_UNREPORTED = Pace(shortest_s=0.25, longest_s=10.0, items_per_s=100)
"""All sub-domains wait at once for a new agent's reports, and each is woken by its own."""
_IDLE_AFTER_S = 10.0
_PAUSE_S = 2.0


class _Acted:
    """A step was taken, so there is more to decide before there is anything to report."""


@dataclass(frozen=True)
class Dependencies:
    """All subdomain-operators share these dependencies, and the parts that are made from them."""

    subdomains: Store[Subdomain]
    agents: Agents
    launches: Launches
    drivers: Drivers
    secrets: KeptSecrets
    events: Events
    clock: Clock

    @cached_property
    def publisher(self) -> StatusPublisher:
        return StatusPublisher(self.subdomains, self.events, self.clock)

    @cached_property
    def updates(self) -> RateLimiter:
        return update_rate_limiter(self.clock)

    @cached_property
    def turns(self) -> LoopBatcher:
        """However many operators are due, each step of a failover then waits for only a few."""
        return LoopBatcher(per_turn=4)

    @cached_property
    def availability(self) -> AvailabilityModule:
        return AvailabilityModule(self.subdomains, self.agents, self.drivers, self.events, self.clock)


class SubdomainOperator:
    def __init__(
        self,
        name: str,
        controller: FailoverController,
        finding: Callable[[], Finding],
        datasets: DatasetFollowers,
        deps: Dependencies,
        on_finished: Callable[[], None],
    ) -> None:
        self._name = name
        self._controller = controller
        self._finding = finding
        self._datasets = datasets
        self._deps = deps
        self._on_finished = on_finished
        self._mailbox = Mailbox(f"{ROLE}-{name}")
        self._retries = Retries(cap_s=5)
        self._record_kept = False
        self._calm_at = 0.0
        self._woken_at = deps.clock.now()
        self._grace = LeaderGrace(deps.subdomains, deps.agents, deps.clock)
        self._unwritable_since: float | None = None
        self._logins = Logins(name, deps.secrets, deps.agents, deps.events, deps.clock)
        self._passwords = self._logins.passwords
        self._config_sync = ConfigSync(name, deps.agents, self._logins.shared, deps.clock, self.wake)
        self._durations = Durations()
        self._update_turn = UpdateTurn(deps.updates)
        self._blocked: tuple[int, Wait | None] = 0, None
        self.finished = False

    def wake(self) -> None:
        self._woken_at = self._deps.clock.now()
        self._mailbox.wake()

    async def switch_over(self, target: str | None) -> Record:
        """Request a switchover between two turns, so that no budget reopens before it is recorded."""

        async def job() -> Record:
            subdomain, standing = self._deps.subdomains.get(self._name), self._controller.standing()
            if not (subdomain and standing):
                raise Refused(f"{self._name} has not started yet")
            rollout = self._rollout(subdomain, standing)
            successor, closings = prepare_switchover(rollout, target)
            for call in closings:
                await self._send(rollout, call)
            return (await self._controller.switch_over(successor)).record

        return await self._mailbox.ask(job)

    async def fail_over(self, target: str | None, accept_loss: bool, site_down: bool) -> Record:
        return (await self._controller.fail_over(target, accept_loss, site_down)).record

    async def rotate(self, user: str | None, grace_s: int | None) -> dict[str, int]:
        async def job() -> dict[str, int]:
            subdomain = self._deps.subdomains.get(self._name)
            if subdomain is None or subdomain.deleting:
                raise Refused(f"{self._name} is being removed")
            driver = self._deps.drivers[subdomain.spec.driver]
            return await self._logins.accounts.rotate(subdomain, driver, user, grace_s)

        return await self._mailbox.ask(job)

    async def run(self) -> None:
        try:
            # The record is written by the failover controller, in its own task.
            with unhurried(), self._deps.secrets.waking(self._name, self.wake):
                await self._mailbox.serve(self._turn)
        finally:
            self._config_sync.stop()
            self._deps.launches.want(self._name, None)

    async def _turn(self) -> float | None:
        await self._deps.turns.turn()
        subdomain = self._deps.subdomains.get(self._name)
        if subdomain is None or self.finished:
            return None
        standing = self._controller.standing()
        if standing and self._in_pause(standing):
            await asyncio.sleep(0.05)
            return 0
        rollout = self._rollout(subdomain, standing) if standing else None
        if rollout and (subdomain.spec.datasets or subdomain.status.datasets or self._datasets.running):
            rollout = await self._follow_datasets(subdomain, rollout)
        async with self._retries.reporting(lambda error: self._publish(subdomain, rollout, _failed(error))):
            wait = await self._step(subdomain, rollout, standing)
            if not isinstance(wait, _Acted):
                await self._publish(subdomain, rollout, wait)
            self._retries.reset()
            return 0 if isinstance(wait, _Acted) else self._next_look_s(rollout, wait)
        return 0

    def _next_look_s(self, rollout: Rollout | None, wait: Wait | None) -> float:
        now, count = self._deps.clock.now(), self._deps.subdomains.count()
        if queued_s := self._update_turn.left_s(now):
            return min(queued_s, _IDLE.interval_s(count))
        if wait and rollout and rollout.record.stamped_epoch and not rollout.snapshot.engines:
            return _UNREPORTED.interval_s(count)
        polls = rollout and (rollout.record.permit or any(each.secret for each in rollout.spec.users))
        idle = now - self._woken_at > _IDLE_AFTER_S and not polls
        return (_WAITING if wait else _IDLE if idle else AT_REST).interval_s(count)

    def _in_pause(self, standing: Standing) -> bool:
        """Return whether to pause, because the active is changing or clients are held.

        Other work would slow the failover controller then, and the status would flicker.
        """
        record, now = standing.snapshot.record, self._deps.clock.now()
        if not (_holding_clients(standing.snapshot) or record.handover or record.phase == "Switching"):
            self._calm_at = now
        return 0 < now - self._calm_at < _PAUSE_S

    def _rollout(self, subdomain: Subdomain, standing: Standing) -> Rollout:
        deps, record = self._deps, standing.snapshot.record
        clusters = {names.HUB, *deps.agents.members()}
        rollout = Rollout(
            snapshot=standing.snapshot,
            spec=subdomain.spec,
            driver=deps.drivers[subdomain.spec.driver],
            reports={name: heard.report for name, heard in sorted(deps.agents.engines(record).items())},
            orders=subdomain.status.orders,
            now=deps.clock.now(),
            blocked=self._why_blocked(subdomain),
            fates={cluster: _fate(subdomain, deps.agents.fate(cluster)) for cluster in clusters},
            routers={each: about.routers for each in clusters if (about := deps.agents.about(each))},
            away=frozenset(
                {*clusters, *(home.cluster for home in record.homes)} - deps.agents.connections().keys()
            ),
        )
        rollout = self._durations.timed(steered(rollout, subdomain))
        advice = deps.launches.want(
            self._name, None if subdomain.deleting or subdomain.uninstalled else demand(rollout)
        )
        return dataclasses.replace(rollout, advice=advice)

    def _why_blocked(self, subdomain: Subdomain) -> Wait | None:
        """Return why the spec may not be acted on.

        The answer is cached, since checking a spec costs more than the rest of a turn.
        """
        if self._blocked[0] != subdomain.metadata.generation:
            why = why_blocked(subdomain, __version__, self._deps.drivers)
            self._blocked = subdomain.metadata.generation, why
        return self._blocked[1]

    async def _follow_datasets(self, subdomain: Subdomain, rollout: Rollout) -> Rollout:
        engines = engines_of(rollout)
        if not _holding_clients(rollout.snapshot):
            await self._datasets.follow(subdomain, engines)
        # An active of which there is no report does not count as an outage.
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
        # A departing sub-domain's Secret may be erased, unless the agent needs it to reach an engine.
        needed = not subdomain.deleting or any(
            each.probe is None and each.phase != "Removing" for each in rollout.reports.values()
        )
        of_secret = await self._tend_secret(subdomain, rollout.record.clusters) if needed else None
        missing = of_secret if of_secret and of_secret.reason == MISSING else None
        if missing:
            # An engine that was stopped now could not start again.
            rollout = dataclasses.replace(rollout, blocked=missing)
        elif not subdomain.deleting:
            shared = self._config_sync.has_shared(rollout.record.clusters)
            of_secret = most_urgent(of_secret, await self._logins.tend_accounts(subdomain, rollout, shared))
        wait = await self._advance(subdomain, rollout, standing)
        if isinstance(wait, _Acted):
            return wait
        return missing or most_urgent(wait, of_secret)

    async def _tend_secret(self, subdomain: Subdomain, hosts: Collection[str]) -> Wait | None:
        return await self._logins.tend_secrets(subdomain, self._deps.drivers[subdomain.spec.driver], hosts)

    async def _advance(
        self, subdomain: Subdomain, rollout: Rollout, standing: Standing
    ) -> Wait | _Acted | None:
        if not self._deps.agents.connections():
            return agent_silent(min(rollout.record.clusters, default=names.HUB))
        if subdomain.deleting:
            return await self._tear_down(rollout, standing)
        unsynced = await self._config_sync.give(rollout)
        if self._passwords.restart_due and self._config_sync.has_shared(rollout.record.clusters):
            await self._passwords.order_restarts(subdomain, self._deps.subdomains)
            return _Acted()
        match step := self._update_turn.delay(rollout, next_step(rollout)):
            case Commit():
                await self._controller.amend(step)
                if step.reason == "LaunchFailed" and (home := in_flight(rollout)):
                    self._deps.launches.failed(self._name, home.engine, step.message)
            case Send(call=call):
                assert isinstance(call, EngineCall)
                stops = isinstance(call, PutEngine | DropEngine) and call.engine in rollout.snapshot.engines
                if stops and (held := self._config_sync.hold(call.engine)):
                    return held
                return await self._send(rollout, call) or _Acted()
            case _:
                cause = root_cause(step, standing, rollout) or dataset_wait(subdomain)
                wait = most_urgent(cause, unsynced, await_routers(rollout))
                return self._logins.with_wait(wait, rollout, self._config_sync.unaware(rollout))
        return _Acted()

    async def _send(self, rollout: Rollout, call: EngineCall) -> Wait | None:
        cluster = rollout.record.cluster_of(call.engine) or ""
        if cluster in rollout.away:
            return agent_silent(cluster)
        # A member may still have the passwords of an earlier sub-domain of this name.
        if call.engine not in rollout.reports and not self._config_sync.has_shared([cluster]):
            return self._config_sync.wait_for(cluster)
        await self._deps.agents.call(cluster, call)
        if isinstance(call, PutEngine):
            self._require_understood(rollout, call)
        return None

    def _require_understood(self, rollout: Rollout, call: PutEngine) -> None:
        """Raise Refused if the agent has not taken the whole spec. An older agent drops unknown fields."""
        heard = self._deps.agents.engines(rollout.record).get(call.engine)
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
        if wait := self._why_blocked(subdomain):
            return wait
        if awaited := self._deps.agents.unheard():
            return Wait("Starting", f"waiting to hear what {min(awaited)} has", "underway status")
        running = {heard.report.engine: heard.cluster for heard in self._deps.agents.reports(self._name)}
        secret = await self._deps.secrets.read(self._name)
        # New passwords would shut us out of the engines that are there already.
        if running and not (secret and DRIVER_KEY in secret.data):
            wait = await self._tend_secret(subdomain, set(running.values()))
            return wait or Wait("Starting", "restoring its Secret", "underway status")
        record, adopted = await self._deps.secrets.first_record(subdomain, secret, running)
        if secret is None and record.homes:
            message = "its volumes were kept, but not its Secret; applications need the new password"
            self._deps.events.warning(ROLE, SUBDOMAIN, subdomain, "NewPasswords", message)
        change = if_unchanged(subdomain, {"status": {"record": record}})
        await self._deps.subdomains.patch_status(self._name, change)
        if adopted:
            # From here on, the Secret's copy of the record would only grow stale.
            await self._deps.secrets.keep(self._name, None)
            message = (
                f"continuing from the saved record: {record.active.engine} was active in epoch {record.epoch}"
            )
            self._deps.events.normal(ROLE, SUBDOMAIN, subdomain, "Adopted", message)
        return _Acted()

    async def _tear_down(self, rollout: Rollout, standing: Standing) -> Wait | _Acted:
        step, agents = teardown_step(rollout, standing.waiting), self._deps.agents
        if isinstance(step, Wait):
            return step
        if isinstance(step, Commit):
            await self._controller.amend(step)
            return _Acted()
        if not self._record_kept:
            await self._deps.secrets.keep(self._name, rollout.record)
            self._record_kept = True
        if step:
            assert isinstance(step.call, DropEngine)
            return await self._send(rollout, step.call) or _Acted()
        # After an uninstall there is no agent to let a Binding go.
        if unbinding := await self._config_sync.give(rollout, ending=True):
            return unbinding
        for cluster in agents.connections():
            await agents.call(cluster, DropRoute(self._name))
        return self._finish()

    def _finish(self) -> _Acted:
        self.finished = True
        self._on_finished()
        return _Acted()

    async def _publish(self, subdomain: Subdomain, rollout: Rollout | None, wait: Wait | None) -> None:
        standing = self._controller.standing()
        if standing and self._grace.excuses(subdomain, standing.snapshot):
            return
        known = None
        if rollout and standing:
            known = Known(rollout, self._finding(), standing.timed, self._logins.statuses(rollout))
        await self._deps.publisher.publish(subdomain, known, wait)


def _failed(error: Exception) -> Wait:
    return Wait("StepFailed", str(error), f"kubectl logs deployment/{names.MASTERS}", patience_s=15)


def _holding_clients(snapshot: Snapshot) -> bool:
    return snapshot.record.phase == "Serving" and snapshot.routed is Routed.HELD


def _fate(subdomain: Subdomain, of_cluster: Fate) -> Fate:
    """An uninstall leaves a team's sub-domain no cluster to go to, and so parks it."""
    return "terminating" if subdomain.uninstalled and of_cluster != "forgotten" else of_cluster
