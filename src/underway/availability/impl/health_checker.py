"""The subdomain-health-checker runs the checks, and orders recoveries."""

import logging
import secrets
from collections.abc import Callable
from typing import Literal

from underway.api import SUBDOMAIN, Finding, Order, Restart, Subdomain, timestamp
from underway.availability.health.diagnosis import BUDGET, Diagnosis, counted, diagnose
from underway.availability.health.sync_check import SyncCheck, Trouble
from underway.availability.interface import Standing
from underway.availability.snapshot import Snapshot
from underway.clusters.link import Agents
from underway.clusters.link.messages import EngineReport
from underway.core import Clock, Mailbox, Pace, Refused, Unavailable
from underway.core.kube import Conflict, Events, Manifest, Store, provided

HEALTH_CHECKER = "subdomain-health-checker"
UNCHECKED = Finding("Healthy", None, "Unchecked", "the engines have not been checked yet")

_EVERY = Pace(shortest_s=1.0, longest_s=5.0, items_per_s=200)

_log = logging.getLogger(HEALTH_CHECKER)


class HealthCheckerActor:
    def __init__(
        self,
        name: str,
        standing: Callable[[], Standing | None],
        subdomains: Store[Subdomain],
        agents: Agents,
        events: Events,
        clock: Clock,
        on_news: Callable[[], None],
    ) -> None:
        self._name = name
        self._standing = standing
        self._subdomains = subdomains
        self._agents = agents
        self._events = events
        self._clock = clock
        self._mailbox = Mailbox(f"{HEALTH_CHECKER}-{name}")
        self._sync_check = SyncCheck()
        self._finding = UNCHECKED
        self._on_news = on_news

    def finding(self) -> Finding:
        return self._finding

    async def reseed(self, engine: str) -> None:
        await self._mailbox.ask(lambda: self._reseed(engine))

    async def retry(self, engine: str | None) -> list[str]:
        return await self._mailbox.ask(lambda: self._retry(engine))

    async def run(self) -> None:
        await self._mailbox.serve(self._turn)

    async def _turn(self) -> float:
        subdomain, standing = self._subdomains.get(self._name), self._standing()
        if subdomain and standing:
            try:
                await self._check(subdomain, standing.snapshot)
            except Conflict:
                pass
            except (Unavailable, Refused) as error:
                _log.warning("%s: %s", self._name, error, extra={"subdomain": self._name})
        return _EVERY.interval_s(self._subdomains.count())

    async def _check(self, subdomain: Subdomain, snapshot: Snapshot) -> None:
        reports, date = self._reports(), self._clock.date()
        troubles = self._sync_check.look(snapshot, self._clock.now())
        orders = tuple(order for order in subdomain.status.orders if _stands(order, snapshot, reports))
        restarts = counted(subdomain.status.restarts, date)
        diagnosis = diagnose(snapshot, reports, troubles, restarts, busy=bool(orders))
        dry_run = subdomain.spec.recovery == "dry-run"
        self._note(subdomain, _finding(snapshot, reports, troubles, diagnosis, dry_run))
        # An engine that has come back while its order waited for the permit is left alone.
        orders = tuple(order for order in orders if _still_needed(order, diagnosis, snapshot))
        if (engine := diagnosis.restart) and not dry_run:
            damaged = diagnosis.damaged
            order = _order(engine, "Reseed" if damaged else "Restart", diagnosis.ailing[engine], False)
            restart = Restart(engine=engine, at=timestamp(date), reseed=damaged)
            await self._write(subdomain, (order,), (*restarts, restart))
            remedy = "setting its data aside, and reseeding it" if damaged else "restarting it"
            reason, message = f"{order.action}Ordered", f"{order.why}; {remedy}"
            self._events.warning(HEALTH_CHECKER, SUBDOMAIN, subdomain, reason, message)
        else:
            await self._write(subdomain, orders, restarts)

    def _note(self, subdomain: Subdomain, finding: Finding) -> None:
        if finding == self._finding:
            return
        if finding.holds is False:
            self._events.warning(HEALTH_CHECKER, SUBDOMAIN, subdomain, finding.reason, finding.message)
        self._finding = finding
        self._on_news()

    async def _reseed(self, engine: str) -> None:
        subdomain, snapshot = await self._present(engine)
        record = snapshot.record
        if engine == record.active.engine:
            raise Refused(f"{engine} is the active; move that first with `underway switchover` or `failover`")
        if not snapshot.running(record.active) or record.phase in ("Stopped", "FailingOver"):
            raise Refused(f"{record.active.engine} is not serving, so {engine} may hold the only good copy")
        order = _order(engine, "Reseed", "a person asked to reseed it", by_person=True)
        await self._place(subdomain, [order], {engine})

    async def _retry(self, engine: str | None) -> list[str]:
        subdomain, snapshot = await self._present(engine)
        chosen = {engine} if engine else set(snapshot.record.members)
        # An engine that is disabled for a companion's sake still answers.
        disabled = {each for each, report in self._reports().items() if report.phase == "Disabled"}
        down = sorted(
            each
            for each in chosen
            if each in disabled or (snapshot.down_for(each, 0) and not snapshot.engines[each].state)
        )
        orders = [_order(each, "Restart", "a person asked to retry it", by_person=True) for each in down]
        await self._place(subdomain, orders, chosen)
        return down

    async def _present(self, engine: str | None) -> tuple[Subdomain, Snapshot]:
        subdomain, standing = await self._subdomains.refresh(self._name), self._standing()
        if subdomain is None or standing is None:
            raise Refused(f"{self._name} has not started yet")
        if engine:
            standing.snapshot.require_member(engine)
        return subdomain, standing.snapshot

    async def _place(self, subdomain: Subdomain, new: list[Order], forgiven: set[str]) -> None:
        replaced = {order.engine for order in new}
        orders = (*(order for order in subdomain.status.orders if order.engine not in replaced), *new)
        restarts = tuple(each for each in subdomain.status.restarts if each.engine not in forgiven)
        await self._write(subdomain, orders, restarts)

    async def _write(
        self, subdomain: Subdomain, orders: tuple[Order, ...], restarts: tuple[Restart, ...]
    ) -> None:
        status = subdomain.status
        if (orders, restarts) != (status.orders, status.restarts):
            change: list[Manifest] = [
                provided("/status/orders", status.orders),
                {"op": "add", "path": "/status/orders", "value": orders},
                {"op": "add", "path": "/status/restarts", "value": restarts},
            ]
            await self._subdomains.patch_status(self._name, change)

    def _reports(self) -> dict[str, EngineReport]:
        subdomain = self._subdomains.get(self._name)
        record = subdomain.status.record if subdomain else None
        return {name: heard.report for name, heard in self._agents.engines(record).items()} if record else {}


def _order(engine: str, action: Literal["Restart", "Reseed"], why: str, by_person: bool) -> Order:
    return Order(id=secrets.token_hex(4), engine=engine, action=action, why=why, by_person=by_person)


def _stands(order: Order, snapshot: Snapshot, reports: dict[str, EngineReport]) -> bool:
    """An order stands until its Engine has it. A reseed lapses if its engine has become the active."""
    report, record = reports.get(order.engine), snapshot.record
    if order.engine not in record.members or (report and report.spec.order == order):
        return False
    return order.action != "Reseed" or order.engine != record.active.engine


def _still_needed(order: Order, diagnosis: Diagnosis, snapshot: Snapshot) -> bool:
    if order.by_person:
        return True
    return not snapshot.usable(order.engine) if order.action == "Reseed" else order.engine in diagnosis.ailing


def _finding(
    snapshot: Snapshot,
    reports: dict[str, EngineReport],
    troubles: dict[str, Trouble],
    diagnosis: Diagnosis,
    dry_run: bool,
) -> Finding:
    for engine, why in diagnosis.ailing.items():
        if engine in diagnosis.spent:
            remedy = f"{BUDGET} restarts have not helped; mend the cause, then run `underway retry {engine}`"
            return Finding("Healthy", False, "BudgetSpent", f"{why}; {remedy}")
        if dry_run:
            remedy = "it would be restarted, but recovery is dry-run"
            return Finding("Healthy", False, "WouldRestart", f"{why}; {remedy}")
        return Finding("Healthy", False, "OutOfSync" if engine in troubles else "EngineFailed", why)
    for trouble in troubles.values():
        return Finding("Healthy", False, trouble.kind, trouble.message)
    if ailments := [
        f"{engine}: {each}" for engine, report in sorted(reports.items()) for each in _ailments(report)
    ]:
        return Finding("Healthy", False, "EngineAiling", "; ".join(ailments))
    if silent := sorted(set(snapshot.record.members) - snapshot.engines.keys()):
        return Finding("Healthy", None, "AgentSilent", f"there is no recent report on {', '.join(silent)}")
    return Finding("Healthy", True, "Healthy", "the health checks find nothing wrong")


def _ailments(report: EngineReport) -> list[str]:
    probe = report.probe
    obstacle = [probe.state.obstacle.message] if probe and probe.state and probe.state.obstacle else []
    return [*obstacle, *["it keeps exiting"] * bool(probe and probe.exits), *report.ailments]
