"""This module holds the operator that each dataset of each sub-domain has, such as the pricing-operator."""

import logging
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from underway.api import SUBDOMAIN, DatasetStatus, Subdomain, names
from underway.clusters.link import Agents
from underway.clusters.link.datasets import DatasetReport, DropLoaders, LookAtDataset, MarkLoaded, RunLoader
from underway.core import Clock, Mailbox, Refused
from underway.core.kube import Events, Retries, Store
from underway.datasets.operator.decision import Decision, decide, failed
from underway.datasets.operator.impl.sites import Sites
from underway.datasets.operator.situation import Engines, Situation

_SETTLED_LOOK_S = 60.0
"""A settled dataset is still polled, since nothing announces that someone has flushed the engine."""
_BUSY_LOOK_S = 2.0
_RECHECK_S = 0.5

Save = Callable[[Subdomain, str, DatasetStatus | None], Awaitable[None]]


@dataclass(frozen=True)
class Dependencies:
    subdomains: Store[Subdomain]
    agents: Agents
    events: Events
    clock: Clock


@dataclass(frozen=True)
class _Answer:
    report: DatasetReport
    to: tuple[LookAtDataset, Mapping[str, int]]
    """This holds the question and the agents' connections, since news is not kept for a link that is down."""
    good_until: float


class DatasetOperator:
    def __init__(self, subdomain: str, name: str, engines: Engines, save: Save, deps: Dependencies) -> None:
        self._subdomain = subdomain
        self._name = name
        self._engines = engines
        self._save = save
        self._deps = deps
        self._role = names.dataset_operator(name)
        self._mailbox = Mailbox(f"{self._role}-{subdomain}")
        self._retries = Retries(cap_s=5)
        self._answer: _Answer | None = None
        self._news = False

    def wake(self, engines: Engines) -> None:
        self._engines = engines
        self._mailbox.wake()

    def look_again(self) -> None:
        self._news = True
        self._mailbox.wake()

    async def retry(self) -> bool:
        async def job() -> bool:
            self._news = True
            now = self._situation()
            if now is None or now.status is None or now.status.failure is None:
                return False
            status = replace(now.status, failure=None, state="Waiting", message="trying again")
            await self._save(now.subdomain, self._name, status)
            return True

        return await self._mailbox.ask(job)

    async def run(self) -> None:
        await self._mailbox.serve(self._turn)

    def _situation(self) -> Situation | None:
        if subdomain := self._deps.subdomains.get(self._subdomain):
            date = self._deps.clock.date()
            return Situation(name=self._name, subdomain=subdomain, engines=self._engines, date=date)
        return None

    async def _turn(self) -> float | None:
        now, sites = self._situation(), Sites(self._deps.agents, self._engines.record)
        if now is None or not sites.reachable or _changing_active(now):
            return None
        answer, question = self._answer, (now.look, sites.connections)
        async with self._retries.reporting(self._log_failure):
            if self._news or not answer or answer.to != question or self._expires_s(answer) <= 0:
                await self._look(sites, now.look)
            elif not await self._carry_out(now, decide(now, answer.report)):
                self._retries.reset()
                return _RECHECK_S if now.status and now.status.failure else max(0, self._expires_s(answer))
        return 0

    async def _log_failure(self, error: Exception) -> None:
        name = self._subdomain
        logging.getLogger(self._role).warning("%s: %s", name, error, extra={"subdomain": name})

    def _expires_s(self, answer: _Answer) -> float:
        return answer.good_until - self._deps.clock.now()

    async def _look(self, sites: Sites, question: LookAtDataset) -> None:
        self._answer, self._news = None, False
        report = await sites.look(question)
        busy = report.read_problem or any(loader.may_write for loader in report.loaders)
        good_for_s = _BUSY_LOOK_S if busy else _SETTLED_LOOK_S
        self._answer = _Answer(report, (question, sites.connections), self._deps.clock.now() + good_for_s)

    async def _carry_out(self, now: Situation, decision: Decision) -> bool:
        if decision.status != now.status:
            await self._record(now, decision)
        elif decision.call:
            await self._send(now, decision.call)
        else:
            return False
        return True

    async def _record(self, now: Situation, decision: Decision) -> None:
        status, events = decision.status, self._deps.events
        await self._save(now.subdomain, self._name, status)
        if decision.event:
            tell = events.warning if status and status.state != "Loaded" else events.normal
            message = status.message if status else "its loaders have gone; its data stays"
            tell(self._role, SUBDOMAIN, now.subdomain, decision.event, f"{self._name}: {message}")

    async def _send(self, now: Situation, call: RunLoader | DropLoaders | MarkLoaded) -> None:
        self._answer = None
        try:
            await Sites(self._deps.agents, now.engines.record).send(call)
        except Refused as error:
            if now.status is None or isinstance(call, DropLoaders):
                raise
            await self._record(now, failed(now.status, str(error), True, now.date))
            return
        if isinstance(call, RunLoader):
            job = names.loader_name(self._name, call.ticket.target.engine)
            message = f"{self._name}: started {job} for version {call.settings.version}"
            self._deps.events.normal(self._role, SUBDOMAIN, now.subdomain, "LoadStarted", message)


def _changing_active(now: Situation) -> bool:
    """Return whether the active may be changing.

    We hear of a new record only after a switchover's pause, which our work would lengthen.
    """
    record = now.engines.record
    return now.subdomain.status.record != record or bool(record.handover) or record.phase == "Switching"
