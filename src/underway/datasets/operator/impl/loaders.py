"""This module is the agent's part. It runs the loaders' Jobs, and reads back what the engines hold."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass

from underway.api import ENGINE, Contents, Process, names, timestamp
from underway.clusters.link.datasets import (
    DatasetCall,
    DatasetNews,
    DatasetReport,
    DropLoaders,
    LookAtDataset,
    MarkLoaded,
    ReadFile,
    RunLoader,
)
from underway.clusters.link.messages import EngineGone, EngineReport
from underway.core import (
    Clock,
    Feed,
    Refused,
    Supervisor,
    Unavailable,
    split_address,
    time_limit,
    tls_address,
)
from underway.core.kube import (
    CONFIG_MAP,
    CONFIG_MAP_METADATA,
    JOB,
    POD,
    SECRET,
    Job,
    KubeModule,
    OwnPod,
    Pod,
    lacks_quota,
    refusal_of,
)
from underway.datasets.loading import Destination, Loaded, mark_loaded, read_loaded
from underway.datasets.operator.impl.job import LABELS, file_copy, loader_job, password_of
from underway.datasets.operator.impl.outcomes import loader_reports
from underway.datasets.operator.impl.watched import ByDataset, Files
from underway.drivers import APPLICATIONS_KEY, Drivers
from underway.drivers.capabilities import engines_trust

_ENGINE_S = 3.0


@dataclass(frozen=True)
class _Watched:
    jobs: ByDataset[Job]
    pods: ByDataset[Pod]
    files: Files


class ClusterLoaders:
    def __init__(
        self,
        cluster: KubeModule,
        engine_report: Callable[[str], EngineReport | EngineGone],
        drivers: Drivers,
        clock: Clock,
        own: OwnPod,
    ) -> None:
        self._cluster = cluster
        self._engine_report = engine_report
        self._drivers = drivers
        self._clock = clock
        self._own = own
        self._news: Feed[DatasetNews] = Feed()
        self._needed = asyncio.Event()
        self._watching = asyncio.Event()
        self._watched: _Watched | None = None
        self._marking: dict[DatasetNews, asyncio.Task[None]] = {}
        # Reads run in the threads that also look up names, so some must stay free.
        self._reads = asyncio.Semaphore(3)

    def news(self) -> AsyncIterator[DatasetNews]:
        return self._news.subscribe()

    async def run(self) -> None:
        """Watch the Jobs, pods and ConfigMaps, but only once there is a dataset."""
        await self._needed.wait()
        cluster, announce = self._cluster, self._news.publish
        try:
            async with Supervisor() as watches, asyncio.TaskGroup() as tasks:
                self._watched = watched = _Watched(
                    ByDataset(await cluster.store(watches, JOB, LABELS), announce),
                    ByDataset(await cluster.store(watches, POD, LABELS), announce),
                    Files(cluster.kube, await cluster.store(watches, CONFIG_MAP_METADATA), announce),
                )
                for follow in (watched.jobs.follow, watched.pods.follow, watched.files.follow):
                    tasks.create_task(follow())
                self._watching.set()
        finally:
            self._watching.clear()

    async def perform(self, call: DatasetCall) -> DatasetReport | bytes | None:
        watched, dataset = await self._begin_watching(), DatasetNews(call.subdomain, call.dataset)
        match call:
            case LookAtDataset():
                return await self._look(call, watched, dataset)
            case ReadFile():
                found = await self._cluster.kube.get(CONFIG_MAP, call.config_map)
                if found is None or call.file not in found.files():
                    raise Unavailable(f"ConfigMap {call.config_map} has changed")
                return found.files()[call.file]
            case RunLoader():
                await self._start(call, watched, dataset)
            case DropLoaders():
                for job in watched.jobs.of(dataset):
                    await watched.jobs.store.delete(job)
            case MarkLoaded():
                await self._mark(call, dataset)
        return None

    async def _begin_watching(self) -> _Watched:
        self._needed.set()
        async with time_limit(_ENGINE_S, "the agent cannot list Jobs, pods and ConfigMaps yet; see its log"):
            await self._watching.wait()
        assert self._watched is not None
        return self._watched

    async def _look(self, call: LookAtDataset, watched: _Watched, dataset: DatasetNews) -> DatasetReport:
        now = timestamp(self._clock.date())
        loaders = tuple(loader_reports(watched.jobs.of(dataset), watched.pods.of(dataset), now))
        file, file_problem, loaded, read_problem = None, "", None, ""
        try:
            file = await watched.files.find(dataset, call.source) if call.source else None
        except Refused as error:
            file_problem = str(error)
        if call.read_from:
            try:
                loaded = await self._read(call.read_from, dataset)
            except (Unavailable, Refused, TimeoutError) as error:
                read_problem = (
                    f"cannot read it back from {call.read_from.engine}: {str(error) or 'timed out'}"
                )
        return DatasetReport(
            call.subdomain,
            call.dataset,
            loaders=loaders,
            loaded=loaded,
            read_problem=read_problem,
            file=file.mapped if file else None,
            file_problem=file_problem,
            needs_encoding=file is not None and not file.is_text,
        )

    async def _read(self, process: Process, dataset: DatasetNews) -> Contents | None:
        if dataset in self._marking:
            raise Unavailable("its mark is still being written")
        async with self._reads, asyncio.timeout(_ENGINE_S):
            marks = await read_loaded(await self._destination(process), [dataset.dataset])
        found = marks.get(dataset.dataset)
        self._open(process)
        return Contents(version=found.version, checksum=found.checksum, rows=found.rows) if found else None

    async def _start(self, call: RunLoader, watched: _Watched, dataset: DatasetNews) -> None:
        kube, target = self._cluster.kube, call.ticket.target
        engine, own = await kube.get(ENGINE, target.engine), await self._own.read()
        if engine is None:
            raise Unavailable(f"{target.engine} has gone")
        destination = await self._destination(target, call.revision)
        if watched.jobs.of(dataset):
            raise Unavailable(f"{call.dataset} has a loader already")
        if call.content is not None:
            await kube.apply(CONFIG_MAP, file_copy(call, engine))
        job = loader_job(call, engine, destination, own, self._clock.date(), self._knows_routers(target))
        if refusal := await refusal_of(kube, job["metadata"]["name"], job["spec"]["template"]):
            raise (Unavailable if lacks_quota(refusal) else Refused)(
                f"the cluster refuses its loader: {refusal}"
            )
        created = await watched.jobs.store.create(job)
        logging.getLogger("topology-agent").info("created Job %s", created.name)

    async def _mark(self, call: MarkLoaded, dataset: DatasetNews) -> None:
        destination, contents = await self._destination(call.target, call.revision), call.contents
        loaded = Loaded(contents.version, contents.checksum, contents.rows)
        # The thread outlives a call that is given up. Until it ends, nothing is known, so nothing starts.
        writing = asyncio.create_task(asyncio.to_thread(mark_loaded, destination, call.dataset, loaded))
        self._marking[dataset] = writing
        writing.add_done_callback(lambda _: self._marking.pop(dataset, None))
        await asyncio.shield(writing)

    async def _destination(self, process: Process, revision: int | None = None) -> Destination:
        """Return the engine's own address, since through the router a loader could follow a switchover."""
        subdomain, kube = self._open(process).spec.subdomain, self._cluster.kube
        holder, entry = password_of(subdomain, self._knows_routers(process))
        wanted = names.credentials_name(subdomain), holder, names.IDENTITY
        found = await asyncio.gather(*(kube.get(SECRET, each) for each in wanted))
        secret, passwords, identity = found
        if secret is None or passwords is None or identity is None:
            raise Refused(f"Secret {wanted[found.index(None)]} is missing")
        report = self._open(process, revision)
        driver, address = report.spec.driver, report.address or ""
        login = self._drivers[driver].login(
            secret.text() | {APPLICATIONS_KEY: passwords.text().get(entry, "")}
        )
        trust = engines_trust(subdomain, identity.text()) if report.tls else None
        host, port = split_address(tls_address(address) if trust else address)
        return Destination(
            host, port, login.username, login.password, login.database, trust=trust, driver=driver
        )

    def _knows_routers(self, process: Process) -> bool:
        probe = self._open(process).probe
        return bool(probe and probe.state and probe.state.knows_routers)

    def _open(self, process: Process, revision: int | None = None) -> EngineReport:
        """Return the engine's report, if that very incarnation is still open.

        A later incarnation starts closed, and stays so until we have seen it.
        """
        report = self._engine_report(process.engine)
        if not (isinstance(report, EngineReport) and report.address and report.probe and report.probe.state):
            raise Unavailable(f"{process.engine} does not answer")
        state = report.probe.state
        if state.incarnation != process.incarnation or state.posture.mode != "open":
            raise Unavailable(f"{process.engine} is no longer the active")
        if revision is not None and revision < report.probe.revision:
            raise Unavailable(
                f"{process.engine} has seen revision {report.probe.revision}, so the call is late"
            )
        return report
