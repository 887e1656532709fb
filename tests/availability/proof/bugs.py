"""Deliberate bugs. A proof that passes them would prove nothing."""

from dataclasses import replace
from typing import NamedTuple

from msgspec import structs

from tests.availability.builders import FROM_THE_HUB
from tests.availability.proof.checker import (
    LostWrite,
    NeedlessDisruption,
    StaleEngineOpened,
    TwoWriters,
    UnprotectedWrite,
)
from tests.availability.proof.situation import Budget
from tests.availability.proof.wiring import Wiring
from underway.availability import Commit, Observation, Send, commit, decide
from underway.availability.requests import choose_active
from underway.drivers import Posture


class Bug(NamedTuple):
    wiring: Wiring
    violation: type
    """What the search finds first, with `budget` and this many `engines`."""
    budget: Budget
    engines: int = 2
    homes: tuple = ()
    barrier: str = "off"


def _with_observation(snapshot, engine, **changes):
    return replace(
        snapshot, engines={**snapshot.engines, engine: replace(snapshot.engines[engine], **changes)}
    )


def _promote_without_waiting(snapshot):
    return decide(replace(snapshot, self_fence_s=-1))


def _switch_without_the_position(snapshot):
    record = snapshot.record
    if record.phase == "Switching" and (state := snapshot.running(record.partner)):
        snapshot = _with_observation(
            snapshot, record.partner.engine, state=structs.replace(state, position=10**9)
        )
    return decide(snapshot)


def _switch_without_the_fence(snapshot):
    record = snapshot.record
    if record.phase == "Switching" and (state := snapshot.running(record.active)):
        fenced = Posture("fenced", followers=state.posture.followers)
        snapshot = _with_observation(
            snapshot, record.active.engine, state=structs.replace(state, posture=fenced)
        )
    return decide(snapshot)


def _reopen_without_a_look(snapshot):
    record = snapshot.record
    unaware = structs.replace(record, switching_at=0)
    return decide(snapshot if record.phase == "Switching" else replace(snapshot, record=unaware))


def _pair_without_the_mark(snapshot):
    active = snapshot.record.active
    return decide(
        _with_observation(snapshot, active.engine, mark=0) if snapshot.running(active) else snapshot
    )


def _reopen_a_restarted_active(snapshot):
    record = snapshot.record
    if record.phase == "Serving" and snapshot.restarted(record.active):
        return commit(record, "Stopped", "", phase="Stopped", partner=None, handover=None)
    return decide(snapshot)


def _open_without_the_stamp(snapshot):
    record = snapshot.record
    if record.phase != "Stopped":
        return decide(snapshot)
    step = decide(replace(snapshot, record=structs.replace(record, stamped_epoch=0)))
    if isinstance(step, Commit):
        return replace(step, record=structs.replace(step.record, stamped_epoch=record.stamped_epoch))
    return step


def _with_all(snapshot, change):
    return replace(
        snapshot, engines={name: change(observation) for name, observation in snapshot.engines.items()}
    )


def _open_without_comparing(snapshot):
    return decide(replace(snapshot, record=structs.replace(snapshot.record, rivals=())))


def _take_busy_for_down(snapshot):
    return decide(_with_all(snapshot, lambda observation: replace(observation, busy_s=None)))


def _take_unreachable_for_stopped(snapshot, target, accept_loss):
    stopped = _with_all(snapshot, lambda observation: replace(observation, halted=observation.state is None))
    return choose_active(stopped, target, accept_loss)


def _take_silence_for_word(snapshot):
    """As a timer would: a standby of which nothing is heard counts as one that is down."""
    down = Observation(revision=0, state=None, down_s=1000)
    spares = set(snapshot.record.members) - set(snapshot.record.counted)
    return decide(replace(snapshot, engines=dict.fromkeys(spares, down) | snapshot.engines))


def _take_a_lifted_guard_for_alone(write, engine):
    return engine.primary and engine.history == write.history and not engine.posture.guarded


def _ask_whichever_process_answers(write, engine):
    return engine.alone and engine.primary and write.history.startswith(("first", engine.name))


def _trust_an_unfinished_seal(snapshot):
    record = snapshot.record
    if (record.phase, record.barrier) != ("FailingOver", "sealing"):
        return decide(snapshot)
    return _promote_without_waiting(snapshot)


def _unseal_before_it_is_recorded(snapshot):
    record = snapshot.record
    if record.barrier == "sealed" != snapshot.barrier and record.phase == "Serving":
        step = decide(replace(snapshot, record=structs.replace(record, barrier="on"), barrier="on"))
        if isinstance(step, Send):
            return step
    return decide(snapshot)


def never_see_a_stop(snapshot):
    return decide(_with_all(snapshot, lambda observation: replace(observation, halted=False)))


BUGS = {
    "promote without waiting": Bug(Wiring(_promote_without_waiting), TwoWriters, Budget(faults=1)),
    "switch without the position": Bug(Wiring(_switch_without_the_position), LostWrite, Budget(requests=1)),
    "switch without the fence": Bug(Wiring(_switch_without_the_fence), TwoWriters, Budget(requests=1)),
    "give up a switchover without a look at the old active": Bug(
        Wiring(_reopen_without_a_look), TwoWriters, Budget(requests=1, delays=1, writes=0)
    ),
    "pair without the mark": Bug(
        Wiring(_pair_without_the_mark), UnprotectedWrite, Budget(requests=1), engines=3
    ),
    "reopen a restarted active": Bug(Wiring(_reopen_a_restarted_active), LostWrite, Budget(faults=1)),
    "open without the stamp": Bug(
        Wiring(_open_without_the_stamp), StaleEngineOpened, Budget(faults=2, writes=0)
    ),
    "open without comparing the copies": Bug(Wiring(_open_without_comparing), LostWrite, Budget(faults=2)),
    "take a busy engine for one that is down": Bug(
        Wiring(_take_busy_for_down), NeedlessDisruption, Budget(stalls=1, writes=0)
    ),
    "take an unreachable engine for one that is stopped": Bug(
        Wiring(choose=_take_unreachable_for_stopped), TwoWriters, Budget(faults=1, requests=1, writes=0)
    ),
    "reopen without word from another site": Bug(
        Wiring(_take_silence_for_word),
        TwoWriters,
        Budget(faults=1, disasters=1, writes=0),
        homes=FROM_THE_HUB,
    ),
    "promote without word from a third site": Bug(
        Wiring(_take_silence_for_word), TwoWriters, Budget(disasters=1, writes=0), 3, FROM_THE_HUB
    ),
    "take a lifted guard for alone": Bug(
        Wiring(may_release=_take_a_lifted_guard_for_alone),
        UnprotectedWrite,
        Budget(requests=1),
        barrier="sealed",
    ),
    "ask whichever process answers": Bug(
        Wiring(may_release=_ask_whichever_process_answers), LostWrite, Budget(faults=1), barrier="sealed"
    ),
    "release held replies after a failover too": Bug(
        Wiring(inherits=lambda before, after, history: history * (after.epoch > before.epoch)),
        LostWrite,
        Budget(faults=1),
        barrier="sealed",
    ),
    "trust an unfinished seal": Bug(
        Wiring(_trust_an_unfinished_seal), TwoWriters, Budget(faults=1, barriers=1, writes=0), barrier="on"
    ),
    "unseal before that is recorded": Bug(
        Wiring(_unseal_before_it_is_recorded),
        TwoWriters,
        Budget(faults=1, barriers=1, writes=0),
        barrier="sealed",
    ),
    "admit late calls": Bug(
        Wiring(is_late=lambda engine, call: False), NeedlessDisruption, Budget(delays=1, requests=1, writes=0)
    ),
    "forget revisions on restart": Bug(
        Wiring(recalled_revision=lambda engine: 0), NeedlessDisruption, Budget(delays=1, requests=1, writes=0)
    ),
}
