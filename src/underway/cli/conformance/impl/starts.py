"""These checks test an engine's state after a start, and who may command the engine."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable
from dataclasses import replace

from underway.cli.conformance.impl.bench import IDENTITY, Bench, fenced_for, following, open_for
from underway.cli.conformance.impl.engine import Breach, Engine, described, require
from underway.core import Refused, Unavailable
from underway.drivers import CLOSED, EngineState, Session, Stamp


async def first_start(bench: Bench) -> None:
    engine = await bench.fresh(0)
    state = await _closed(engine, "at its first start")
    require(state.blank and state.stamp is None, f"{engine.name} has an empty volume, but is not blank")


async def crash(bench: Bench) -> None:
    engine = await bench.alone()
    before = await engine.state()
    await engine.subject.crash()
    after = await _closed(engine, "after a crash")
    require(after.incarnation != before.incarnation, f"{engine.name} kept its incarnation through a crash")


async def clean_stop(bench: Bench) -> None:
    engine = await bench.alone()
    stamp = await bench.stamp(engine)
    key, _ = await engine.write()
    before = await engine.until("report that it is durable", lambda state: state.durable)
    async with engine.left_alone():
        await engine.subject.restart()
    after = await _closed(engine, "after a clean stop")
    require(after.incarnation != before.incarnation, f"{engine.name} kept its incarnation through a restart")
    require(after.stamp == stamp and not after.blank, f"{engine.name} lost its stamp in a clean stop")
    await engine.apply_posture(open_for())
    require(not await engine.lacking([key]), f"{engine.name} lost a write in a clean stop")


async def strangers(bench: Bench) -> None:
    engine = await bench.alone()
    driver, access = engine.subject.driver, engine.subject.access
    wrong = {
        "with wrong credentials": replace(access, credentials=driver.new_credentials()),
        "that was meant for another engine": replace(access, engine="s9-e9"),
    }
    async with engine.session() as session:
        for how, each in wrong.items():
            with contextlib.suppress(Refused, Unavailable):
                await (await driver.connect(each)).close()
                raise Breach(f"{engine.name} accepted a session {how}")
            require(not await _fails(session.state()), f"an attempt {how} ended the session of {engine.name}")


async def later_session(bench: Bench) -> None:
    engine = await bench.alone()
    before = await engine.state()
    postures = CLOSED, fenced_for(), following(engine), open_for(guarded=True)
    for late in (*postures, Stamp(IDENTITY, 1_000_000)):
        async with engine.left_alone(), _own_session(engine) as earlier, _own_session(engine) as later:
            failed = await _fails(
                earlier.stamp(late) if isinstance(late, Stamp) else earlier.apply_posture(late)
            )
            after = await later.state()
        obeyed = (after.posture, after.stamp) != (before.posture, before.stamp)
        require(failed and not obeyed, f"{engine.name} took a call of one session after the next had begun")


async def later_process(bench: Bench) -> None:
    engine = await bench.alone()
    async with engine.left_alone(), _own_session(engine) as earlier:
        await engine.subject.crash()
        try:
            await asyncio.wait_for(earlier.broken(), engine.patience_s)
        except TimeoutError:
            raise Breach(f"the session with {engine.name} outlived its process") from None
        failed = await _fails(earlier.apply_posture(open_for()))
    require(failed, f"{engine.name} took a call that was meant for the process before it")
    await _closed(engine, "after a call that was meant for the process before it")


async def reseed(bench: Bench) -> None:
    active, standby = await bench.pair()
    await bench.alone()
    async with standby.left_alone():
        await standby.subject.erase()
    state = await _closed(standby, "after it was erased")
    require(state.blank and state.stamp is None, f"{standby.name} was erased, but is not blank")
    await bench.attach(active, standby)


async def _closed(engine: Engine, when: str) -> EngineState:
    state = await engine.state()
    require(state.posture == CLOSED, f"{engine.name} is {described(state.posture)} {when}")
    await engine.takes_no_write(when)
    return state


async def _fails(call: Awaitable[object]) -> bool:
    try:
        await call
    except (Refused, Unavailable):
        return True
    return False


@contextlib.asynccontextmanager
async def _own_session(engine: Engine) -> AsyncIterator[Session]:
    session = await engine.subject.driver.connect(engine.subject.access)
    try:
        yield session
    finally:
        await session.close()
