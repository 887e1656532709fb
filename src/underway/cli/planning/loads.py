"""This module simulates one sub-domain's datasets for a plan: every loader succeeds at once."""

from collections.abc import Set
from datetime import UTC, datetime

from msgspec.structs import replace

from underway.api import Subdomain
from underway.api.assignment import MappedFile
from underway.api.dataset_status import Contents, DatasetStatus
from underway.cli.planning.plan import Step
from underway.clusters.link.datasets import DatasetReport, DropLoaders, LoaderReport, MarkLoaded, RunLoader
from underway.datasets.operator import Engines, Situation, decide


class IdealLoaders:
    def __init__(self, subdomain: Subdomain, missing_config_maps: Set[str]) -> None:
        self.statuses = {each.name: replace(each, failure=None) for each in subdomain.status.datasets}
        self._missing = missing_config_maps
        self._loaded = {each.name: each.loaded for each in subdomain.status.datasets}
        self._loaders: dict[str, LoaderReport] = {}
        self._files = {
            dataset.source: status.inputs.file
            for name, dataset in subdomain.spec.datasets.items()
            if (status := self.statuses.get(name)) and status.inputs
        }

    def advance(self, subdomain: Subdomain, engines: Engines, steps: list[Step]) -> bool:
        """Take one decision that changes something, and return whether there was one."""
        for name in sorted({*self.statuses, *subdomain.spec.datasets}):
            now = Situation(name=name, subdomain=subdomain, engines=engines, date=datetime.now(UTC))
            decision = decide(now, self._report(now))
            if decision.status != self.statuses.get(name) or decision.call:
                self._store(name, decision.status)
                self._obey(now, decision.call, steps)
                return True
        return False

    def _report(self, now: Situation) -> DatasetReport:
        source = now.wanted.source if now.wanted else None
        config_map, loader = source.config_map if source else None, self._loaders.get(now.name)
        found = source is not None and config_map is not None and config_map not in self._missing
        return DatasetReport(
            now.subdomain.name,
            now.name,
            loaders=(loader,) if loader else (),
            loaded=self._loaded.get(now.name),
            file=MappedFile("", self._files.get(source) or "unread") if source and found else None,
            file_problem=f"there is no ConfigMap {config_map}" if config_map and not found else "",
        )

    def _store(self, name: str, status: DatasetStatus | None) -> None:
        if status:
            self.statuses[name] = status
        else:
            del self.statuses[name]

    def _obey(
        self, now: Situation, call: RunLoader | DropLoaders | MarkLoaded | None, steps: list[Step]
    ) -> None:
        match call:
            case RunLoader(ticket=ticket, settings=settings):
                self._loaders[now.name] = LoaderReport(ticket=ticket, outcome="Succeeded", may_write=False)
                self._loaded[now.name] = Contents(version=settings.version, checksum="planned")
                engine = ticket.target.engine
                steps.append(
                    Step(
                        action="load",
                        subject=now.name,
                        text=f"{now.name} {settings.version} into {engine}",
                        cluster=now.engines.record.cluster_of(engine),
                        subdomain=now.subdomain.name,
                    )
                )
            case MarkLoaded(contents=contents):
                self._loaded[now.name] = contents
            case DropLoaders():
                del self._loaders[now.name]
