"""This module sends each call to the clusters that it concerns.

A dataset's ConfigMap is in the hub, its engine is in the active's cluster, and old loaders may be in any.
"""

import asyncio

from msgspec.structs import replace

from underway.api import Record, names
from underway.clusters.link import Agents
from underway.clusters.link.datasets import (
    DatasetReport,
    DropLoaders,
    LookAtDataset,
    MarkLoaded,
    ReadFile,
    RunLoader,
)


class Sites:
    def __init__(self, agents: Agents, record: Record) -> None:
        self._agents = agents
        self._home = record.cluster_of(record.active.engine) or names.HUB
        here = agents.connections()
        # A loader writes only into the engine that it was started for, so a silent cluster's can do no harm.
        self.connections = {
            each: here[each] for each in sorted({names.HUB, *record.clusters}) if each in here
        }

    @property
    def reachable(self) -> bool:
        return {names.HUB, self._home} <= self.connections.keys()

    async def look(self, question: LookAtDataset) -> DatasetReport:
        async def at(cluster: str) -> DatasetReport:
            part = replace(
                question,
                read_from=question.read_from if cluster == self._home else None,
                source=question.source if cluster == names.HUB else None,
            )
            return await self._agents.ask(cluster, part, DatasetReport)

        reports = dict(zip(self.connections, await asyncio.gather(*map(at, self.connections)), strict=True))
        return replace(
            reports[self._home],
            loaders=tuple(loader for report in reports.values() for loader in report.loaders),
            file=reports[names.HUB].file,
            file_problem=reports[names.HUB].file_problem,
            needs_encoding=reports[names.HUB].needs_encoding,
        )

    async def send(self, call: RunLoader | DropLoaders | MarkLoaded) -> None:
        if isinstance(call, RunLoader) and call.file and self._home != names.HUB:
            reading = ReadFile(call.subdomain, call.dataset, call.settings.source.config_map or "", call.file)
            call = replace(call, content=await self._agents.ask(names.HUB, reading, bytes))
        for cluster in self.connections if isinstance(call, DropLoaders) else [self._home]:
            await self._agents.call(cluster, call)
