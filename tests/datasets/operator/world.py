"""One dataset's surroundings in miniature: an engine, loaders that can land at any moment, and a clock."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from underway.api import Metadata, Process, Record, Subdomain, SubdomainSpec, SubdomainStatus
from underway.api.assignment import MappedFile
from underway.api.dataset_status import Contents
from underway.api.datasets import Dataset, Source
from underway.clusters.link.datasets import DatasetReport, DropLoaders, LoaderReport, MarkLoaded, RunLoader
from underway.datasets.operator import Engines, Situation, decide

E1, E2 = "s1-e1", "s1-e2"


def from_file(version, **settings):
    return Dataset(version=version, source=Source(config_map=f"pricing-{version}"), **settings)


def by_loader(version, image="mine:1", **settings):
    return Dataset(version=version, source=Source(loader=image), **settings)


@dataclass
class Loader:
    call: RunLoader
    outcome: str = "Running"
    detail: str = ""
    dropped: bool = False
    silent_until: str | None = None

    def report(self):
        state = {name: getattr(self, name) for name in ("outcome", "detail", "dropped", "silent_until")}
        return LoaderReport(ticket=self.call.ticket, may_write=self.outcome == "Running", **state)


@dataclass
class World:
    driver: str = "valkey"
    image: str = "e:1"
    images: dict = field(default_factory=lambda: {E1: "e:1", E2: "e:1"})
    running: frozenset = frozenset({E1, E2})
    serving: bool = True
    writable: bool = True
    objection: str = ""
    file: str | None = "as published"
    read_problem: str = ""
    needs_encoding: bool = False

    def __post_init__(self):
        self.wanted = self.status = self.data = self.mark = None
        self.active = Process(engine=E1, incarnation="0")
        self.date, self.generation = datetime(2030, 1, 1, tzinfo=UTC), 0
        self.loaders, self.started, self.events = [], [], []

    def want(self, dataset):
        self.wanted, self.generation = dataset, self.generation + 1
        return self

    def change_active(self):
        other = E2 if self.active.engine == E1 else E1
        self.active = Process(engine=other, incarnation=str(int(self.active.incarnation) + 1))

    def pass_time(self, seconds):
        self.date += timedelta(seconds=seconds)

    def write(self, loader):
        """Returns whether it could: only the active takes writes, in whichever run."""
        call = loader.call
        if call.ticket.target.engine != self.active.engine:
            return False
        self.data = call.settings
        if not call.settings.source.loader:
            self.mark = Contents(version=call.settings.version, checksum=call.ticket.inputs.file, rows=1)
        return True

    def finish(self, loader, outcome=None, detail=""):
        loader.outcome, loader.detail = outcome or ("Succeeded" if self.write(loader) else "Failed"), detail
        if loader.dropped:
            self.loaders.remove(loader)

    def load(self, dataset):
        self.want(dataset).settle()
        self.finish(self.loaders[-1])
        assert self.settle().state == "Loaded"
        self.started.clear()
        return self

    def subdomain(self):
        record = Record(
            identity="a", revision=1, epoch=1, stamped_epoch=1, phase="Serving", durability="available",
            members=(E1, E2), active=self.active,
        )  # fmt: skip
        datasets = {"pricing": self.wanted} if self.wanted else {}
        return Subdomain(
            metadata=Metadata(name="s1", generation=self.generation),
            spec=SubdomainSpec(driver=self.driver, image=self.image, operator_version="1", datasets=datasets),
            status=SubdomainStatus(record=record, datasets=(self.status,) if self.status else ()),
        )

    def step(self):
        """One turn of the operator. Returns whether it did anything."""
        subdomain = self.subdomain()
        known = {
            name: getattr(self, name) for name in ("serving", "writable", "images", "running", "objection")
        }
        engines = Engines(record=subdomain.status.record, **known)
        now = Situation(name="pricing", subdomain=subdomain, engines=engines, date=self.date)
        decision = decide(now, self._report(now.look))
        if decision.status != self.status:
            self.status = decision.status
            self.events += filter(None, [decision.event])
            return True
        match decision.call:
            case RunLoader():
                assert all(loader.dropped for loader in self.loaders), "the Job's name must be free"
                self.loaders.append(Loader(decision.call))
                self.started.append((decision.call.settings.version, decision.call.ticket.target.engine))
            case DropLoaders():
                self.loaders = [loader for loader in self.loaders if loader.outcome == "Running"]
                for loader in self.loaders:
                    loader.dropped = True
            case MarkLoaded(contents=contents):
                self.mark = contents
        return decision.call is not None

    def settle(self):
        assert not all(self.step() for _ in range(12)), "it never comes to rest"
        return self.status

    def _report(self, look):
        report = DatasetReport("s1", "pricing", loaders=tuple(loader.report() for loader in self.loaders))
        if look.read_from:
            loaded = None if self.read_problem else self.mark
            report = replace(report, loaded=loaded, read_problem=self.read_problem)
        if look.source and look.source.config_map:
            file = self.file and MappedFile("a.csv", self.file)
            report = replace(report, file=file, file_problem="" if file else "there is no ConfigMap")
            report = replace(report, needs_encoding=self.needs_encoding)
        return report
