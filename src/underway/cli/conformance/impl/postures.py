"""These checks test which engines may write, and which may follow."""

import asyncio
import time

from underway.availability import FENCE_MARGIN_S
from underway.cli.conformance.impl.bench import Bench, fenced_for, following, open_for
from underway.cli.conformance.impl.engine import Engine, described, full_copies, require
from underway.cli.conformance.rig import Client, Outcome
from underway.drivers import CLOSED

_STRANGER_S = 1.2
"""An engine that is not admitted gets this long to try to follow."""


async def closed(bench: Bench) -> None:
    engine = await bench.alone()
    key, old = await engine.write()
    await engine.apply_posture(CLOSED)
    await engine.takes_no_write("while it was closed", old)
    await engine.apply_posture(open_for())
    await engine.write()
    require(not await engine.lacking([key]), f"{engine.name} lost a write by being closed")


async def position(bench: Bench) -> None:
    engine = await bench.alone()
    before = await engine.state()
    await engine.write()
    after = await engine.state()
    require(after.history == before.history, f"the history of {engine.name} changed while it stayed open")
    require(after.position > before.position, f"a write left {engine.name} at position {after.position}")
    require(not after.blank, f"{engine.name} holds data, but says that it is blank")


async def fence(bench: Bench) -> None:
    active, partner = await bench.pair()
    before = await active.state()
    _, old = await active.write()
    fenced = await active.apply_posture(fenced_for(partner))
    require(fenced.incarnation == before.incarnation, f"a fence changed the incarnation of {active.name}")
    await active.takes_no_write("while it was fenced", old)
    async with active.left_alone():
        pass
    later = await active.state()
    require(later.posture == fenced.posture, f"the fence of {active.name} ended with the session")
    require(
        (later.history, later.position) == (fenced.history, fenced.position),
        f"{active.name} moved from position {fenced.position} to {later.position} while it was fenced",
    )
    await active.apply_posture(open_for(partner, guarded=True))
    await active.write("confirmed")


async def absolute(bench: Bench) -> None:
    active, partner = await bench.pair()
    copies = await full_copies(active, partner)
    steps = [
        (partner, following(active)),
        (active, open_for(partner, guarded=True, barred=True)),
        (active, open_for(partner)),
        (active, open_for(partner, guarded=True)),
        (partner, CLOSED),
        (partner, following(active)),
    ]
    for engine, posture in steps:
        first, second = await engine.apply_posture(posture), await engine.apply_posture(posture)
        require(
            (first.incarnation, first.history) == (second.incarnation, second.history),
            f"told twice to be {described(posture)}, {engine.name} changed its incarnation or history",
        )
    await active.write("confirmed")
    require(await full_copies(active, partner) == copies, f"{partner.name} needed a full copy on the way")


async def standby(bench: Bench) -> None:
    _, partner = await bench.pair()
    await partner.takes_no_write("while it was following")


async def barred(bench: Bench) -> None:
    active, partner = await bench.pair()
    key, old = await active.write()
    await active.apply_posture(open_for(partner, guarded=True, barred=True))
    await active.takes_no_write("while it was barred", old)
    require(not await active.lacking([key]), f"{active.name} does not show its data while it is barred")
    await active.until("report its follower while it is barred", lambda state: state.followed)
    await bench.caught_up(partner, active)


async def follower_leaves(bench: Bench) -> None:
    active, partner = await bench.pair()
    _, old = await active.write("confirmed")
    await partner.apply_posture(CLOSED)
    await _fences_itself(active, "its follower was closed", old)
    await active.apply_posture(open_for())
    await active.write()


async def follower_falls_silent(bench: Bench) -> None:
    active, partner = await bench.pair()
    _, old = await active.write("confirmed")
    partner.subject.freeze()
    await _fences_itself(active, "its follower was frozen", old)
    partner.subject.thaw()
    await active.write("confirmed")


async def waking(bench: Bench) -> None:
    active, partner = await bench.pair()
    _, old = await active.write("confirmed")
    async with active.left_alone():
        active.subject.freeze()
        await partner.apply_posture(CLOSED)
        await asyncio.sleep(_bound_s(active))
        waiting = asyncio.create_task(active.attempt(old, active.patience_s))
        # Wait a moment, so that the write is the first thing that the engine finds.
        await asyncio.wait([waiting], timeout=0.1)
        active.subject.thaw()
    await _never_answers(active, waiting, "on waking, past its bound")


async def admission(bench: Bench) -> None:
    active, partner = await bench.pair()
    stranger = await bench.engine(2)
    await stranger.apply_posture(following(active))
    await asyncio.sleep(_STRANGER_S)
    require(not (await stranger.state()).linked, f"{stranger.name} follows {active.name} without leave")
    await stranger.apply_posture(CLOSED)

    _, old = await active.write("confirmed")
    await active.apply_posture(open_for(stranger, guarded=True))
    when = f"after {partner.name} was taken off its followers"
    require(await active.attempt(old) != "confirmed", f"{active.name} confirmed a write {when}")
    await active.until(f"report that nobody follows it {when}", lambda state: not state.followed)
    await partner.until("lose its link once it was no longer admitted", lambda state: not state.linked)


async def _fences_itself(active: Engine, cause: str, old: Client) -> None:
    due = time.monotonic() + _bound_s(active)
    require(await active.attempt() != "confirmed", f"{active.name} confirmed a write after {cause}")
    await asyncio.sleep(due - time.monotonic())
    when = f"{_bound_s(active):g} s after {cause}"
    await _never_answers(active, asyncio.create_task(active.attempt(old, active.patience_s)), when)


async def _never_answers(active: Engine, pending: asyncio.Task[Outcome], when: str) -> None:
    """Check that the active acknowledges neither a new write nor the pending one.

    An engine might hold a write for its follower, and acknowledge the write when it gives the follower up.
    """
    try:
        await active.takes_no_write(when)
        await active.until(f"report that nobody follows it {when}", lambda state: not state.followed)
        await active.takes_no_write(when)
        answered = pending.done() and pending.result() != "failed"
        require(not answered, f"{active.name} acknowledged a write on an old connection {when}")
    finally:
        pending.cancel()
        await asyncio.wait([pending])


def _bound_s(engine: Engine) -> float:
    """Return how long a failover waits for the engine to fence itself."""
    return engine.subject.driver.self_fence_s(engine.subject.access.settings) + FENCE_MARGIN_S
