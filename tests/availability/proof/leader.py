"""Every step that a leader can take on given reports, whichever timeouts have fired."""

from functools import cache
from itertools import product
from typing import Literal, NamedTuple

from msgspec.structs import replace

from tests.availability import builders
from tests.availability.proof.world import AGENT, link
from underway.api import REVISIONS_PER_GENERATION, Wait
from underway.availability import Commit, Routed, Send
from underway.clusters.link.messages import Admit, Assume, Await, SetAside, SetRoute, WriteStamp
from underway.drivers import EngineState

_LONG_S = 1000.0
_PHASES_THAT_READ_MARKS = ("Pairing", "FailingOver")


class View(NamedTuple):
    """The last report of one engine."""

    name: str
    revision: int
    state: EngineState | None
    mark: int = 0
    silence: Literal["unreachable", "halted", "busy", "unheard"] = "unreachable"
    """Why there is no state, if so. Of an engine that is unheard there is no report at all."""

    def observation(self, **durations):
        if self.silence == "unheard":
            return None
        busy_s = 0.0 if self.silence == "busy" else None
        return builders.observation(self.state, self.revision, mark=self.mark, busy_s=busy_s, **durations)


class Options(NamedTuple):
    commits: tuple[Commit, ...]
    calls: tuple[Admit | Assume | WriteStamp, ...]
    asks_a_person: bool


def report(world, before):
    engine = world.engine(before.name)
    if not world.answers(engine.name):
        return View(engine.name, engine.admitted, None, silence=_silence(world, engine))
    state, was = _state_of(engine), before.state
    if world.record.phase not in _PHASES_THAT_READ_MARKS:
        return View(engine.name, engine.admitted, state, state.position)
    steady = was and (before.revision, was.incarnation, was.posture) == (
        engine.admitted,
        state.incarnation,
        state.posture,
    )
    return View(engine.name, engine.admitted, state, before.mark if steady else state.position)


def _silence(world, engine):
    if engine.name == world.forced:
        return "unheard"
    if link(AGENT, engine.name) in world.cuts:
        return "unreachable"
    return "busy" if engine.up else "halted"


@cache
def _state_of(engine):
    return engine.state()


def without_annals(record):
    """These fields only add a wait or spare a copy, and their words would tell equal states apart."""
    return replace(record, aborted=None, cause="", move=None)


def seen_running(views, process):
    return any(view.state and view.state.incarnation == process.incarnation for view in views)


def patient_snapshot(record, views, stopping):
    """What a person's request is judged on."""
    observations = {
        view.name: view.observation(
            in_sync_s=_LONG_S if view.state and view.state.linked else None, halted=view.silence == "halted"
        )
        for view in views
        if view.silence != "unheard"
    }
    return builders.snapshot(record, observations, stopping=stopping)


def options(decide, record, views, stopping, barrier, still_counted, unheard=frozenset()):
    """No engine has been steady for the self-fence bound while it is `still_counted` as a follower."""
    commits, calls, asks_a_person = {}, {}, False
    # The leader is a new one after the hub's return.
    witnessed = all(view.revision < REVISIONS_PER_GENERATION for view in views)
    # Sealing goes on once the clients are held.
    unsealed = any(view.state and not view.state.posture.sealed for view in views)
    routes = [{}, *[{"routed": Routed.HELD}] * (unsealed and (record.sealing or barrier == "sealed"))]
    for observations in product(
        *(_observations(view, view.name in still_counted, view.name in unheard) for view in views)
    ):
        engines = {
            view.name: observation
            for view, observation in zip(views, observations, strict=True)
            if observation
        }
        for phase_s, routed in product((0.0, _LONG_S), routes):
            seen = builders.snapshot(
                record,
                engines,
                phase_s=phase_s,
                stopping=stopping,
                witnessed=witnessed,
                barrier=barrier,
                **routed,
            )
            match decide(seen):
                case (Commit() as change) | Send(call=SetAside(), then=change):
                    proposed = without_annals(change.record)
                    commits.setdefault(proposed, Commit(proposed, change.reason, change.message))
                case Send(call=Admit() | Assume() | WriteStamp() as call):
                    calls[call] = None
                case Send(call=call) if not isinstance(call, Await | SetRoute):
                    raise AssertionError(f"the model does not know {call}")
                case Wait(reason="ChoiceNeeded"):
                    asks_a_person = True
    return Options(tuple(commits.values()), tuple(calls), asks_a_person)


@cache
def _observations(view, still_counted, unheard):
    """None stands for a report that has grown too old."""
    state, steady_s = view.state, 0.0 if still_counted else _LONG_S
    if state is None:
        timeouts = [{"down_s": 1.0}, {"down_s": _LONG_S}]
        timeouts += [{"down_s": _LONG_S, "halted": True}] * (view.silence == "halted")
    elif state.linked:
        timeouts = [{"in_sync_s": _LONG_S}]
    elif state.posture.mode == "open" and not state.writable:
        timeouts = [{"unfollowed_s": _LONG_S}]
    else:
        timeouts = []
    timeouts += [{"unheard_s": _LONG_S}] * unheard
    return [*(view.observation(steady_s=steady_s, **fired) for fired in ({}, *timeouts)), None]
