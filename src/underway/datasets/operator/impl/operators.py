"""This module starts and stops the operators of one sub-domain's datasets, and writes their status."""

import asyncio

from underway.api import DatasetStatus, Subdomain, names
from underway.core import Refused, Supervisor
from underway.core.kube import Conflict, Manifest, provided
from underway.datasets.operator.impl.operator import DatasetOperator, Dependencies
from underway.datasets.operator.situation import Engines


class SubdomainDatasets:
    def __init__(self, subdomain: str, only: str | None, deps: Dependencies) -> None:
        self._subdomain = subdomain
        self._only = only
        self._deps = deps
        self._supervisor = Supervisor()
        self._operators: dict[str, DatasetOperator] = {}
        self._told: object = None
        self._writing = asyncio.Lock()

    @property
    def running(self) -> bool:
        return bool(self._operators)

    async def follow(self, subdomain: Subdomain, engines: Engines) -> None:
        present = subdomain.spec.datasets.keys() | {each.name for each in subdomain.status.datasets}
        present &= {self._only} if self._only else present
        for name in self._operators.keys() - present:
            del self._operators[name]
            await self._supervisor.stop(self._task(name))
        for name in sorted(present - self._operators.keys()):
            operator = DatasetOperator(self._subdomain, name, engines, self._save, self._deps)
            self._operators[name] = operator
            self._supervisor.start(self._task(name), operator.run)
        news = engines, subdomain.metadata.resource_version, self._deps.agents.connections()
        if news != self._told:
            self._told = news
            for operator in self._operators.values():
                operator.wake(engines)

    def look_again(self, dataset: str) -> None:
        if operator := self._operators.get(dataset):
            operator.look_again()

    async def retry(self, dataset: str | None) -> list[str]:
        if dataset is not None and dataset not in self._operators:
            known = ", ".join(sorted(self._operators)) or "none"
            raise Refused(f"{self._subdomain} has no dataset {dataset!r}; it has {known}")
        chosen = [each for each in sorted(self._operators.items()) if dataset in (None, each[0])]
        return [name for name, operator in chosen if await operator.retry()]

    async def stop(self) -> None:
        tasks = [self._task(name) for name in self._operators]
        self._operators.clear()
        await self._supervisor.stop(*tasks)

    def _task(self, name: str) -> str:
        return f"{names.dataset_operator(name)}-{self._subdomain}"

    async def _save(self, decided_on: Subdomain, name: str, status: DatasetStatus | None) -> None:
        """Write one dataset's entry into the list in the status.

        The list has several writers, who take turns if they share a process. The write fails if the Subdomain
        has changed meanwhile.
        """
        subdomains = self._deps.subdomains
        async with self._writing:
            latest = subdomains.get(self._subdomain) or decided_on
            entries = [each for each in latest.status.datasets if each.name != name]
            entries = sorted([*entries, status] if status else entries, key=lambda each: each.name)
            change: list[Manifest] = [
                provided("/metadata/generation", decided_on.metadata.generation),
                provided("/metadata/resourceVersion", latest.metadata.resource_version),
                {"op": "add", "path": "/status/datasets", "value": entries},
            ]
            try:
                await subdomains.patch_status(self._subdomain, change)
            except Conflict:
                await subdomains.refresh(self._subdomain)
                raise
