"""This module decides what a dataset's status says now, and what the agent is to do next.

The status is stored before the call is made. So whatever a loader may put into the engines is on record
before it starts, and a successor finds there which loader's outcome is still to be taken in.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

from msgspec.structs import replace

from underway.api import (
    Contents,
    Dataset,
    DatasetState,
    DatasetStatus,
    Inputs,
    LoadFailure,
    Verified,
    at_least,
    names,
    timestamp,
    too_old,
    version_numbers,
)
from underway.clusters.link.datasets import (
    DatasetReport,
    DropLoaders,
    LoaderReport,
    MarkLoaded,
    RunLoader,
    Ticket,
)
from underway.datasets.operator.situation import Situation, inputs_of

FIRST_RETRY_S = 2
LONGEST_RETRY_S = 300
PATIENT_FAILURES = 3
"""After more failures in a row, even a cause that may pass by itself is brought to a person."""


@dataclass(frozen=True)
class Decision:
    status: DatasetStatus | None
    """The status is None once there is nothing left of a removed dataset to look after."""
    call: RunLoader | DropLoaders | MarkLoaded | None = None
    event: str | None = None
    """This is the reason of an Event, where the new status deserves one."""


def decide(now: Situation, report: DatasetReport) -> Decision:
    """Decide the dataset's status and the next call. `report` is the present answer to `now.look`."""
    if (wanted := now.wanted) is None:
        return _retire(now, report)
    return _Load(now, wanted, report).decide()


def failed(status: DatasetStatus, cause: str, lasting: bool, date: datetime) -> Decision:
    count = status.failure.count + 1 if status.failure else 1
    delay = timedelta(seconds=min(LONGEST_RETRY_S, FIRST_RETRY_S * 2 ** min(count - 1, 16)))
    failure = LoadFailure(
        cause=cause,
        count=count,
        lasting=lasting or count > PATIENT_FAILURES,
        next_attempt=timestamp(date + delay),
    )
    after = replace(status, failure=failure, attempt=status.attempt + 1)
    return Decision(_backing_off(after, failure), event="LoadFailed")


def _backing_off(status: DatasetStatus, failure: LoadFailure) -> DatasetStatus:
    message = f"{failure.cause} (attempt {failure.count}; the next is at {failure.next_attempt})"
    return replace(status, state="Failed" if failure.lasting else "Waiting", message=message)


def _retire(now: Situation, report: DatasetReport) -> Decision:
    status, subdomain = now.status, now.subdomain
    if any(not loader.dropped for loader in report.loaders):
        return Decision(status, DropLoaders(subdomain.name, now.name))
    if status and not subdomain.deleting and (why := too_old(subdomain.spec.image, status.engine_needed)):
        message = (
            f"it is no longer listed, but what it left in the engines {why}; "
            "list it with a version that suits that engine, or remove it in an upgrade of its own first"
        )
        refused = replace(
            status, observed_generation=subdomain.metadata.generation, state="Refused", message=message
        )
        return Decision(refused, event="DatasetRefused")
    return Decision(None, event="DatasetRemoved")


class _Load:
    def __init__(self, now: Situation, wanted: Dataset, report: DatasetReport) -> None:
        self._now = now
        self._wanted = wanted
        self._report = report
        self._inputs = inputs_of(wanted, report)
        self._known = now.engines.serving and not report.read_problem
        self._status = self._informed()
        self._ticket = Ticket(now.active, self._inputs, self._status.attempt)
        self._engine = now.active.engine
        self._drop = DropLoaders(now.subdomain.name, now.name)

    def _informed(self) -> DatasetStatus:
        now, generation = self._now, self._now.subdomain.metadata.generation
        status = now.status or DatasetStatus(
            name=now.name, observed_generation=generation, state="Waiting", message=""
        )
        if (status.observed_generation, status.inputs) != (generation, self._inputs):
            status = replace(status, observed_generation=generation, inputs=self._inputs, failure=None)
        if now.reads_back and self._known:
            status = replace(status, loaded=self._report.loaded, seen_in=now.active)
        return status

    def decide(self) -> Decision:
        wanted, loaders = self._wanted, self._report.loaders
        if why := too_old(self._now.subdomain.spec.image, wanted.min_engine_version):
            if any(loader.may_write and not loader.dropped for loader in loaders):
                return Decision(self._now.status, self._drop)
            return Decision(self._say("Refused", f"version {wanted.version} {why}"), event="DatasetRefused")
        own = next((each for each in loaders if each.ticket == self._ticket and not each.dropped), None)
        if decision := self._end_others([each for each in loaders if each is not own and each.may_write]):
            return decision
        if own and own.outcome != "Succeeded":
            return self._attend(own)
        if not self._known:
            return self._wait(self._report.read_problem or f"waiting for {self._engine} to serve")
        if own:
            return self._take_in()
        return self._loaded() if self._satisfied() else self._obstacle() or self._start()

    def _say(self, state: DatasetState, message: str) -> DatasetStatus:
        return replace(self._status, state=state, message=message)

    def _busy(self, state: DatasetState, message: str) -> DatasetStatus:
        """Return a status for work in progress. A lasting failure stays in it until an attempt succeeds."""
        failure = self._status.failure
        if failure and failure.lasting:
            return self._say("Failed", f"{failure.cause} (now {message})")
        return self._say(state, message)

    def _wait(self, why: str) -> Decision:
        return Decision(self._busy("Waiting", why))

    def _end_others(self, others: list[LoaderReport]) -> Decision | None:
        """End earlier loaders. Nothing is loaded, or called loaded, while one could still overwrite it."""
        if any(not loader.dropped for loader in others):
            return Decision(self._now.status, self._drop)
        for loader in others:
            job = names.loader_name(self._now.name, loader.ticket.target.engine)
            if not loader.silent_until:
                return self._wait(f"waiting for an earlier {job} to end")
            # One that could only load the same again must not hold up what a failover has lost.
            if loader.ticket.inputs != self._inputs:
                return self._wait(
                    f"an earlier {job} is on a silent node, and may write until {loader.silent_until}"
                )
        return None

    def _attend(self, own: LoaderReport) -> Decision:
        if own.outcome == "Running":
            return Decision(self._loading(own.detail))
        return self._fail(own.detail, lasting=own.outcome == "Refused")

    def _loading(self, detail: str = "") -> DatasetStatus:
        message = f"loading version {self._wanted.version} into {self._engine}"
        return self._busy("Loading", f"{message}: {detail}" if detail else message)

    def _fail(self, cause: str, lasting: bool) -> Decision:
        return failed(self._status, self._not_loaded(cause), lasting, self._now.date)

    def _not_loaded(self, cause: str) -> str:
        return f"cannot load version {self._wanted.version}: {cause}"

    @property
    def _own_loaders_mark(self) -> Contents:
        """Return the mark for a load by the user's own loader.

        It is new for each attempt, so that an active which has lost this load cannot pass for having it.
        """
        checksum = f"{self._inputs.settings}.{self._ticket.attempt}"
        return Contents(version=self._wanted.version, checksum=checksum)

    def _take_in(self) -> Decision:
        now, loaded = self._now, self._status.loaded
        if not now.reads_back:
            loaded = self._own_loaders_mark
        elif self._wanted.source.loader and loaded != self._own_loaders_mark:
            revision, mark = now.engines.record.revision, self._own_loaders_mark
            return Decision(
                self._loading(), MarkLoaded(now.subdomain.name, now.name, revision, now.active, mark)
            )
        if loaded is None or loaded.version != self._wanted.version:
            return self._fail(f"its loader has succeeded, yet {self._engine} does not have it", lasting=False)
        self._status = replace(
            self._status,
            loaded=loaded,
            seen_in=now.active,
            verified=Verified(inputs=self._inputs, checksum=loaded.checksum),
            attempt=self._status.attempt + 1,
        )
        return Decision(self._loaded().status, event="Loaded")

    def _satisfied(self) -> bool:
        status, loaded, verified = self._status, self._status.loaded, self._status.verified
        if loaded is None or verified is None or status.seen_in != self._now.active:
            return False
        # A file that has gone has not changed what is loaded.
        same_inputs = self._inputs in (verified.inputs, Inputs(settings=verified.inputs.settings))
        return same_inputs and (loaded.version, loaded.checksum) == (self._wanted.version, verified.checksum)

    def _loaded(self) -> Decision:
        message = f"version {self._wanted.version} is in {self._engine}"
        if not self._now.reads_back:
            message += ", according to its loader"
        if self._report.file_problem:
            message += f", but could not be loaded again: {self._report.file_problem}"
        elif self._report.needs_encoding and self._wanted.encoding == "auto":
            message += (
                ", but could not be loaded again: its file is not UTF-8;"
                " set its encoding in the values, such as `encoding: windows-1252`"
            )
        status = self._say("Loaded", message)
        return Decision(replace(status, failure=None, engine_needed=self._wanted.min_engine_version))

    def _obstacle(self) -> Decision | None:
        wanted, loaded, failure = self._wanted, self._status.loaded, self._status.failure
        if self._now.engines.objection:
            return self._wait(self._now.engines.objection)
        # The built-in loaders compare the content themselves.
        same_version = wanted.source.loader and loaded and loaded.version == wanted.version
        if loaded and same_version and not loaded.checksum.startswith(self._inputs.settings):
            message = f"version {wanted.version} was loaded by another loader; give this one a new version"
            return Decision(self._say("Refused", message), event="DatasetRefused")
        if self._report.file_problem:
            status = self._say("Failed", self._not_loaded(self._report.file_problem))
            return Decision(status, event="LoadFailed")
        if engine := self._engine_behind():
            needs = f"version {wanted.version} needs engine {wanted.min_engine_version}"
            return self._wait(f"{needs}, which {engine} does not run yet")
        if failure and timestamp(self._now.date) < failure.next_attempt:
            return Decision(_backing_off(self._status, failure))
        if not self._now.engines.writable:
            return self._wait(f"waiting for {self._engine} to take writes")
        return None

    @property
    def _needs_more(self) -> bool:
        """Return whether the wanted version needs a newer engine than what may be loaded already does."""
        needed = self._status.engine_needed
        return not at_least(version_numbers(needed) if needed else None, self._wanted.min_engine_version)

    def _engine_behind(self) -> str | None:
        engines = self._now.engines
        for engine in engines.record.members:
            if engine in engines.images and too_old(engines.images[engine], self._wanted.min_engine_version):
                return engine
            # Only the first load waits: one that a failover has lost cannot wait for the engine that failed.
            if self._needs_more and engine not in engines.running:
                return engine
        return None

    def _start(self) -> Decision:
        now, wanted, file = self._now, self._wanted, self._report.file
        status = self._loading()
        if self._needs_more:
            status = replace(status, engine_needed=wanted.min_engine_version)
        if wanted.source.loader:
            # Its data and our mark are two writes, so from here on the mark may be out of date.
            status = replace(status, verified=None)
        if any(not loader.dropped for loader in self._report.loaders):
            return Decision(status, self._drop)
        revision, key = now.engines.record.revision, file.key if file else None
        return Decision(status, RunLoader(now.subdomain.name, now.name, revision, self._ticket, wanted, key))
