"""This module simulates one sub-domain's engines for a plan: each obeys at once, and a follower is in sync.

An engine that is down stays down until it is restarted, unless it is down by permit. Each engine keeps the
data that it has.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from underway.api import Record
from underway.availability import Observation
from underway.clusters.link.messages import (
    Admit,
    Assume,
    DropEngine,
    EngineCall,
    EngineReport,
    PutEngine,
    SetBudget,
    SetConstraints,
    SetLayout,
    WriteStamp,
)
from underway.drivers import CLOSED, EngineState, Stamp

_LONG_S = 3600.0
_BLANK = EngineState(incarnation="", posture=CLOSED, history="", position=0, stamp=None, blank=True)


class IdealEngines:
    def __init__(self, reports: Iterable[EngineReport], record: Record) -> None:
        self.reports: dict[str, EngineReport] = {}
        self._states: dict[str, EngineState | None] = {}
        self._revisions: dict[str, int] = {}
        self._starts = 0
        stamp = Stamp(record.identity, record.stamped_epoch)
        self._unseen = replace(_BLANK, stamp=stamp, blank=False) if record.stamped_epoch else _BLANK
        for report in (each for each in reports if each.phase != "Removing"):
            name, probe = report.engine, report.probe
            state = probe.state if probe else None
            runs = state is not None and report.phase in ("Pending", "WaitingForPods", "Starting")
            self.reports[name] = replace(report, phase="Running" if runs else report.phase, marked=False)
            self._states[name] = state and replace(state, history="", position=0, loading=False, durable=True)
            self._revisions[name] = probe.revision if probe else 0
        holder = self._stoppable(record)
        if holder and holder.phase != "Disabled" and not (holder.runs and self._states[holder.engine]):
            self.restart(holder.engine)

    def observations(self, heard: Iterable[str]) -> dict[str, Observation]:
        """Return observations of the engines in `heard`. One not yet probed is unknown, and not down."""
        return {
            name: self._observation(name) for name in heard if self._states[name] or self.reports[name].probe
        }

    def told_format(self, name: str) -> int | None:
        state = self._states[name]
        return state.data_format if state else None

    def replace_ending_pod(self, record: Record) -> None:
        if (holder := self._stoppable(record)) and holder.ending:
            self.restart(holder.engine)

    def obey(self, call: EngineCall, record: Record) -> None:
        name = call.engine
        match call:
            case Assume(posture=posture) if state := self._states[name]:
                source = self._states.get(record.active.engine) if posture.mode == "following" else None
                copied = replace(state, stamp=source.stamp, blank=source.blank) if source else state
                self._states[name], self._revisions[name] = replace(copied, posture=posture), call.revision
            case Admit():
                self._revisions[name] = call.revision
            case WriteStamp(stamp=stamp) if state := self._states[name]:
                self._states[name] = replace(state, stamp=stamp, blank=False)
            case SetBudget(evictable=evictable):
                self.change(name, evictable=evictable)
            case SetLayout(layout=layout):
                self.change(name, layout=layout)
            case SetConstraints(constraints=constraints):
                self.change(name, constraints=constraints)
            case PutEngine(spec=spec):
                if spec.image != self.reports[name].spec.image and (state := self._states[name]):
                    self._states[name] = replace(state, data_format=None)
                self.change(name, spec=spec)
            case DropEngine():
                del self.reports[name], self._states[name], self._revisions[name]

    def launch(self, call: PutEngine, node: str | None) -> None:
        name = call.engine
        self.reports[name] = EngineReport(
            engine=name,
            spec=call.spec,
            phase="Running",
            current_agent=True,
            layout=call.layout,
            node=node or "its volume's node",
            storage_class=call.spec.storage.class_name,
        )
        self._states[name], self._revisions[name] = None, 0
        self.restart(name)

    def restart(self, name: str, erased: bool = False) -> None:
        self._starts += 1
        kept = _BLANK if erased else self._states[name] or self._unseen
        self._states[name] = replace(
            kept, incarnation=f"planned-{self._starts}", posture=CLOSED, knows_routers=True
        )
        tls = self.reports[name].spec.internal_tls
        self.change(name, phase="Running", detail="", stuck="", pending_template=None, ending=False, tls=tls)

    def change(self, name: str, **changes: object) -> None:
        self.reports[name] = replace(self.reports[name], **changes)

    def _stoppable(self, record: Record) -> EngineReport | None:
        permit = record.permit
        if permit is None or permit.stage not in ("Granted", "Rejoining"):
            return None
        return self.reports.get(permit.engine)

    def _observation(self, name: str) -> Observation:
        state, revision = self._states[name], self._revisions[name]
        if state is None:
            probe = self.reports[name].probe
            return Observation(
                revision=revision, state=None, problem=probe.problem if probe else "", down_s=_LONG_S
            )
        follows = self._follows(name)
        followed = any(map(self._follows, state.posture.followers))
        return Observation(
            revision=revision,
            state=replace(state, linked=follows, followed=followed, source_quiet=False),
            steady_s=_LONG_S,
            unfollowed_s=0 if any(map(self._states.get, state.posture.followers)) else _LONG_S,
            in_sync_s=_LONG_S if follows else None,
        )

    def _follows(self, name: str) -> bool:
        state = self._states.get(name)
        return state is not None and state.posture.mode == "following"
