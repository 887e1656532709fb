"""The script that is process 1 of an engine's pod."""

from pathlib import Path

import pytest

from tests.router.proxy_support import until
from underway.core import Unavailable
from underway.drivers import Posture

pytestmark = [pytest.mark.programs, pytest.mark.parametrize("pods", ["9.1.0"], indirect=True)]


async def assert_held(pod):
    """Watches the script begin two more rounds."""
    children = Path(f"/proc/{pod.process_one.pid}/task/{pod.process_one.pid}/children")
    seen = set()
    await until(lambda: pod.pid or seen.update(children.read_text().split()) or len(seen) > 2)
    assert pod.pid is None
    with pytest.raises(Unavailable, match="does not accept connections"):
        await pod.driver.connect(pod.access())


async def test_the_engine_runs_only_between_a_start_and_a_stop(pods):
    pod = pods.held()
    await assert_held(pod)
    await pod.start()
    await pod.ready()
    pid = pod.pid
    await pod.start()
    await pod.session.apply_posture(Posture("open"))
    pod.application.set("kept", "yes")
    assert pod.pid == pid

    await pod.stop()
    await assert_held(pod)
    await pod.stop()
    await pod.start()
    assert not (await pod.ready()).blank


async def test_a_killed_engine_is_started_again_each_time(pods):
    pod = await pods.closed()
    incarnations = {(await pod.session.state()).incarnation}
    for _ in range(2):
        await pod.kill()
        incarnations.add((await pod.ready()).incarnation)
    assert len(incarnations) == 3


@pytest.mark.parametrize("started", [True, False])
async def test_sigterm_ends_the_script_after_the_engine(pods, started):
    pod = await pods.closed() if started else pods.held()
    await pod.traps_set()
    pod.process_one.terminate()
    await until(lambda: pod.process_one.poll() is not None)
    assert pod.process_one.returncode == 0
    assert ("ready to exit" in (pod.data.parent / "log").read_text()) == started
