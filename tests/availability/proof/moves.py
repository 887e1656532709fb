"""Everything that can happen next. A move is its description, and a function that makes it."""

from functools import cache, partial
from itertools import combinations

from tests.availability.builders import E1
from tests.availability.proof import leader
from tests.availability.proof.world import AGENT, link
from underway.api import Permit, Process
from underway.availability import ask_switchover, commit
from underway.clusters.link.messages import Assume
from underway.core import Refused, Unavailable


class Moves:
    def __init__(self, wiring):
        self._wiring = wiring
        self._options = cache(partial(leader.options, wiring.decide))

    def __call__(self, now):
        still_counted = frozenset(follower for _, follower in now.world.silent_followers())
        options = self._options(
            now.world.record, now.views, now.stopping, now.barrier, still_counted, now.world.unheard()
        )
        yield from self._of_the_leader(now, options)
        yield from self._of_the_past(now, still_counted)
        yield from _of_the_engines(now)
        yield from _of_the_routers(now, self._wiring)
        yield from _of_planned_work(now, self._wiring)
        if options.asks_a_person:
            yield from _choices(now, self._wiring)
        if now.left.requests:
            yield from _requests(now.spending("requests"), self._wiring)
            yield from _choices(now.spending("requests"), self._wiring)
        if now.left.faults:
            yield from _faults(now.spending("faults"))
        yield from _rarer_events(now)

    def _of_the_leader(self, now, options):
        for change in options.commits:
            yield from _commits(self._wiring, now, f"the leader records {change.reason}", change.record)
        for call in options.calls:
            if now.world.answers(call.engine):
                yield f"the leader calls {_describe(call)}", partial(self._deliver, now, call)
            if now.left.delays:
                delayed = partial(now.spending, "delays", late_calls=(*now.late_calls, call))
                yield f"a call is delayed: {_describe(call)}", delayed

    def _of_the_past(self, now, still_counted):
        # These reach even an engine that is cut off, as a command left in its socket does.
        for index, call in enumerate(now.late_calls):
            rest = now._replace(late_calls=now.late_calls[:index] + now.late_calls[index + 1 :])
            yield f"the delayed call arrives: {_describe(call)}", partial(self._deliver_late, rest, call)
        if old := now.old_record:
            # It would stand back on seeing a later revision, so it is shown none.
            views = tuple(view._replace(revision=min(view.revision, old.revision)) for view in now.views)
            for call in self._options(old, views, now.stopping, now.barrier, still_counted).calls:
                yield f"the deposed leader calls {_describe(call)}", partial(self._deliver, now, call)
        for name in sorted(now.held_up):
            yield f"{name}'s reports arrive again", partial(now._replace, held_up=now.held_up - {name})
        if any(self._wiring.recalled_revision(each) != each.admitted for each in now.world.engines):
            yield "the agent restarts", _event(now, now.world.restart_agent, self._wiring)

    def _deliver(self, now, call):
        return now._replace(world=now.world.perform(call, self._wiring) or now.world)

    def _deliver_late(self, now, call):
        return self._deliver(now, call).renumbered()


def _describe(call):
    if not isinstance(call, Assume):
        return f"{type(call).__name__} on {call.engine}"
    posture = call.posture
    words = (
        posture.mode,
        posture.source,
        posture.guarded and "guarded",
        *(f"+{name}" for name in posture.followers),
    )
    return f"{call.engine} to be {' '.join(filter(None, words))}"


def _event(now, event, *arguments):
    return lambda: now._replace(world=event(*arguments))


def _commits(wiring, now, description, record):
    def swap(now):
        seen_running = leader.seen_running(now.views, record.active)
        world = now.world.swap(leader.without_annals(record), seen_running, now.world.record.revision, wiring)
        return now._replace(world=world).renumbered()

    yield description, partial(swap, now)
    if now.left.delays and not now.old_record:
        deposed = now.spending("delays", old_record=now.world.record)
        yield f"{description}, which a deposed leader misses", partial(swap, deposed)


def _of_the_engines(now):
    world = now.world
    for engine in world.engines:
        name = engine.name
        if not (engine.up or engine.damaged):
            yield f"{name} starts", _event(now, world.start, name)
        if engine.takes_writes and now.left.writes and not engine.posture.sealed:
            yield (
                f"{name} takes write {now.left.writes}",
                _event(now.spending("writes"), world.write, name, now.left.writes),
            )
        if after := world.replicate(name):
            verb = "copies from" if engine.linked else "connects to"
            yield f"{name} {verb} {engine.posture.source}", partial(now._replace, world=after)
    for source, follower in world.silent_followers():
        yield f"{source} stops counting {follower}", _event(now, world.lapse, source, follower)
    if world.cuts:
        yield "the network heals", _event(now, world.heal, world.cuts)


def _of_the_routers(now, wiring):
    world, number = now.world, now.left.writes
    for engine in world.engines:
        name = engine.name
        if engine.takes_writes and number and (world.record.barrier != "off" or engine.posture.sealed):
            taken = _event(now.spending("writes"), world.write_through_the_barrier, name, number)
            yield f"{name} takes write {number}, whose reply a router holds", taken
        if writes := world.releasable(engine, wiring):
            yield f"a router asks {name}, and releases its replies", _event(now, world.release, writes)
    for wanted in ("off", "on", "sealed") if now.left.barriers else ():
        if wanted != now.barrier:
            yield f"the barrier is to be {wanted}", partial(now.spending, "barriers", barrier=wanted)


def _faults(now):
    world = now.world
    for engine in world.engines:
        name, length = engine.name, len(engine.log)
        for kept in range(length + engine.up):
            yield f"{name} crashes, keeping {kept} of {length} entries", _event(now, world.crash, name, kept)
        yield f"{name} is isolated", _event(now, world.cut, world.links_of(name))
    for one, other in combinations((AGENT, *world.record.members), 2):
        yield f"{one} is cut off from {other}", _event(now, world.cut, {link(one, other)})


def _rarer_events(now):
    world, left = now.world, now.left
    if world.busy:
        yield f"{world.busy} ends its long command", partial(now._replace, world=world._replace(busy=None))
    for name in (engine.name for engine in world.engines if engine.up):
        if left.stalls and not world.busy:
            yield (
                f"{name} begins a long command",
                partial(now.spending, "stalls", world=world._replace(busy=name)),
            )
        if left.damages:
            yield (
                f"{name} crashes, and cannot start again",
                _event(now.spending("damages"), world.damage, name),
            )
        # The person's word is true: the old active was in the site that is down.
        if left.disasters and world.record.active.engine == E1 != name and world.engine(name).stamp:
            lost = _event(now.spending("disasters"), world.lose_the_hub, name)
            yield f"the hub's site is lost, and a person forces {name}", lost


def _requests(now, wiring):
    record = now.world.record
    snapshot = leader.patient_snapshot(record, now.views, now.stopping)
    for name in record.members:
        if asked := _unless_refused(ask_switchover, snapshot, name):
            yield from _commits(wiring, now, f"a person asks for a switchover to {name}", asked.record)
        if not (record.permit or record.handover or record.phase == "Switching" or now.stopping):
            asked = commit(record, "", "", permit=Permit(engine=name, stage="Requested"))
            yield from _commits(
                wiring, now._replace(update_due=True), f"{name} asks for the permit", asked.record
            )
            if name == record.active.engine:
                asked = commit(record, "", "", permit=Permit(engine=name, stage="Requested", in_place=True))
                yield from _commits(
                    wiring, now._replace(update_due=True), f"{name} is to restart in place", asked.record
                )
    if not now.stopping:
        yield "the teardown begins", partial(now._replace, stopping=True)


def _choices(now, wiring):
    snapshot = leader.patient_snapshot(now.world.record, now.views, now.stopping)

    def choose(record):
        return now._replace(world=now.world.accept_loss(leader.without_annals(record))).renumbered()

    for name in snapshot.record.members:
        if chosen := _unless_refused(wiring.choose, snapshot, name, True):
            yield f"a person chooses {name}", partial(choose, chosen.record)


def _unless_refused(request, *arguments):
    try:
        return request(*arguments)
    except (Refused, Unavailable):
        return None


def _of_planned_work(now, wiring):
    world, record = now.world, now.world.record
    if permit := record.permit:
        done = now._replace(update_due=False)
        if permit.stage == "Granted" and now.update_due:
            yield f"{permit.engine} stops for its update", _event(done, world.stop, permit.engine)
        elif record.phase != "Switching":
            yield from _commits(
                wiring, done, "the permit is returned", commit(record, "", "", permit=None).record
            )
    if now.stopping and record.phase == "Stopped":
        yield "every engine is removed, and the kept record is adopted", partial(_reinstall, now)


def _reinstall(now):
    world = now.world
    for engine in world.engines:
        world = world.stop(engine.name).without_revision(engine.name)
    active = Process(engine=world.record.active.engine)
    world = world._replace(record=commit(world.record, "", "", active=active, permit=None).record)
    # A report cannot outlast the removal of its engine, which the teardown waits to hear of.
    return now._replace(world=world, stopping=False, update_due=False, held_up=frozenset()).renumbered()
