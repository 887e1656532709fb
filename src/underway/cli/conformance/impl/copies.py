"""These checks test how data reaches a standby, and how it survives a change of the active."""

import asyncio

from underway.cli.conformance.impl.bench import Bench, fenced_for, following, open_for
from underway.cli.conformance.impl.engine import HANG_S, Engine, full_copies, new_key, require
from underway.cli.conformance.rig import Client
from underway.core import alongside
from underway.drivers import CLOSED

_WRITES = 20
_MOST_WRITES = 500


async def seeding(bench: Bench) -> None:
    active = await bench.alone()
    key, _ = await active.write()
    first = await bench.stamp(active)
    standby = await bench.fresh(1)
    await bench.attach(active, standby)
    state = await standby.state()
    require(state.stamp == first and not state.blank, f"{standby.name} has caught up, but lacks the stamp")
    second = await bench.stamp(active)
    await bench.caught_up(standby, active)
    # An engine may store a change a moment before it applies it.
    await standby.until("show the new stamp", lambda state: state.stamp == second)
    await _switch_over(bench, active, standby)
    require(not await standby.lacking([key]), f"{standby.name} lacks a write from before it was seeded")


async def chain(bench: Bench) -> None:
    active, partner = await bench.pair()
    spare = await bench.engine(2)
    await partner.apply_posture(following(active, spare))
    await spare.apply_posture(following(partner))
    await bench.caught_up(spare, active)
    await active.write("confirmed")
    await bench.caught_up(spare, active)
    async with partner.session() as session:
        followers = (await session.vitals()).followers
    require(followers == 1, f"{partner.name} has one follower, but reports {followers}")


async def switchover(bench: Bench) -> None:
    old, new = await bench.pair()
    keys: list[str] = []
    for _ in range(2):
        copies = await full_copies(old, new)
        _, client = await old.write()
        under_way = asyncio.Event()
        async with alongside(_keep_writing(client, keys, under_way)) as writers:
            await asyncio.wait_for(under_way.wait(), old.patience_s)
            await _switch_over(bench, old, new)
            await asyncio.wait(writers, timeout=HANG_S)
        lost = await new.lacking(keys)
        require(not lost, f"{new.name} lacks {len(lost)} of {len(keys)} acknowledged writes")
        await new.write("confirmed")
        await bench.caught_up(old, new)
        require(await full_copies(old, new) == copies, f"{old.name} needed a full copy to follow")
        old, new = new, old


async def failover(bench: Bench) -> None:
    old, new = await bench.pair()
    keys = [(await old.write("confirmed"))[0] for _ in range(3)]
    before = await bench.caught_up(new, old)
    keys.append((await old.write("confirmed"))[0])
    await old.subject.crash()
    successor = await new.apply_posture(CLOSED)
    require(
        successor.history == before.history
        and successor.position >= before.position
        and successor.stamp == before.stamp,
        f"{new.name} did not keep its history, position and stamp when it was closed",
    )
    await new.apply_posture(open_for(), [old.name])
    bench.swap()
    require(not await new.lacking(keys), f"{new.name} lacks a write that {old.name} had confirmed")
    await bench.stamp(new)
    await bench.attach(new, old)


async def divergence(bench: Bench) -> None:
    old, new = await bench.pair()
    await bench.alone()
    stray = [(await old.write())[0] for _ in range(2)]
    await old.apply_posture(CLOSED)
    await new.apply_posture(open_for(), [old.name])
    bench.swap()
    # Write more than the old active has, so that its position alone looks like one to go on from.
    kept = [(await new.write())[0] for _ in range(4)]
    ahead, deposed = await new.state(), await old.state()
    require(ahead.history != deposed.history, f"{old.name} and {new.name} differ, but report one history")

    async with old.left_alone():
        await old.subject.set_aside()
    state = await old.state()
    require(
        (state.posture, state.stamp) == (CLOSED, deposed.stamp) and not state.blank,
        f"setting a copy of its data aside has changed {old.name}",
    )
    await bench.attach(new, old)
    await _switch_over(bench, new, old)
    require(not await old.lacking(kept), f"{old.name} has caught up with {new.name}, but lacks its writes")
    require(await old.lacking(stray) == stray, f"{old.name} still has writes that {new.name} never had")


async def _switch_over(bench: Bench, old: Engine, new: Engine) -> None:
    await new.prepare()
    await old.prepare()
    fenced = await old.apply_posture(fenced_for(new))
    await new.until(
        f"reach position {fenced.position} of history {fenced.history}, where {old.name} was fenced",
        lambda state: state.history == fenced.history and state.position >= fenced.position,
    )
    await new.apply_posture(open_for(old, guarded=True))
    await old.apply_posture(following(new))
    bench.swap()
    await new.until(f"report that {old.name} follows it", lambda state: state.writable)


async def _keep_writing(client: Client, keys: list[str], under_way: asyncio.Event) -> None:
    for count in range(_MOST_WRITES):
        if await client.write(key := new_key()) == "failed":
            break
        keys.append(key)
        if count == _WRITES:
            under_way.set()
    under_way.set()
