"""The copies that a real engine's data is kept in."""

import shutil

import pytest

from tests.router.proxy_support import until
from underway.drivers import CLOSED, Posture

pytestmark = [pytest.mark.programs, pytest.mark.parametrize("pods", ["9.1.0"], indirect=True)]


async def keys_in(copy, pods):
    reader = pods.held()
    shutil.copytree(copy, reader.data, dirs_exist_ok=True)
    await reader.start()
    await reader.ready()
    await reader.session.apply_posture(Posture("open"))
    return sorted(reader.application.keys())


async def test_every_copy_is_kept_as_it_was(pods):
    pod = await pods.closed()
    for key in ("first", "second"):
        await pod.session.apply_posture(Posture("open"))
        pod.client("default", pod.credentials["password"]).set(key, "x")
        await pod.session.apply_posture(CLOSED)
        await pod.set_aside()
    await pod.session.apply_posture(Posture("open"))
    pod.client("default", pod.credentials["password"]).set("third", "x")
    await pod.stop()
    await pod.erase()
    await pod.erase()
    await pod.start()
    assert (await pod.ready()).blank

    await until(lambda: all(log.stat().st_nlink == 1 for log in pod.data.glob("set-aside*/*/*.incr.aof")))
    kept = [await keys_in(copy, pods) for copy in sorted(pod.data.glob("set-aside*"))]
    assert kept == [["first"], ["first", "second"], ["first", "second", "third"]]


async def test_a_start_removes_the_half_written_copies_of_a_killed_engine(pods):
    pod = await pods.closed()
    remains = [pod.data / "temp-17.42.rdb", pod.data / "temp-rewriteaof-bg-42.aof"]
    for file in remains:
        file.touch()
    await pod.kill()
    await pod.ready()
    assert not any(file.exists() for file in remains)
