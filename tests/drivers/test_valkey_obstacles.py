"""What keeps applications from writing to a real engine, and what the session does about it."""

import contextlib
import shutil
import socket

import pytest
from msgspec.structs import replace
from valkey.exceptions import AuthenticationError, ConnectionError, ResponseError

from tests.drivers.container import accounts_of
from tests.drivers.valkey_support import CREDENTIALS, HOST
from tests.router.proxy_support import until
from underway.api import Resources
from underway.drivers import CLOSED, Posture

pytestmark = [pytest.mark.programs, pytest.mark.parametrize("pods", ["9.1.0", "7.2.11"], indirect=True)]

MEBIBYTE = 2**20
TYPED = "a b\"c\\d\n+@all\r$(touch made) `x` '%s' größe* \\x41\n"


def reason(state):
    return state.obstacle and state.obstacle.reason


def write_until_refused(pod, code, size=3000):
    """Returns how many writes were taken."""
    for number in range(100_000):
        try:
            pod.application.set(number, "x" * size)
        except ResponseError as error:
            assert code in str(error)
            return number
    raise AssertionError("no write was refused")


@pytest.mark.parametrize("watched", [True, False], ids=["watched", "without-an-agent"])
async def test_an_engine_whose_volume_was_full_for_a_while_can_start_again(pods, watched):
    pod = await pods.open(volume_bytes=16 * MEBIBYTE)
    # Only a part of the log that a rewrite has begun gets the hole.
    pod.operator().bgrewriteaof()
    await pod.state_when(lambda state: state.durable)
    (pod.data / "filler").write_bytes(bytes(shutil.disk_usage(pod.data).free - MEBIBYTE))
    # A write of many pages is taken in part.
    taken = write_until_refused(pod, "MISCONF", size=300_000)
    if watched:
        state = await pod.session.state()
        assert (reason(state), state.durable) == ("DiskFull", False)
    (pod.data / "filler").unlink()
    operator = pod.operator()
    await until(lambda: operator.info("persistence")["aof_last_write_status"] == "ok")
    pod.application.set("after", "x")

    await pod.connect()
    await pod.state_when(lambda state: state.durable and not state.obstacle)
    rewrites = operator.info("persistence")["aof_rewrites"]
    assert (await (await pod.connect()).state()).durable
    assert operator.info("persistence")["aof_rewrites"] == rewrites
    await pod.kill()
    await pod.ready()
    await pod.session.apply_posture(Posture("open"))
    assert pod.application.dbsize() == taken + 1


async def test_a_failing_snapshot_is_an_obstacle_only_while_it_stops_writes(pods):
    pod = await pods.open({"save": "1 1"})
    (pod.data / "dump.rdb").mkdir()
    pod.application.set("key", "x")
    await pod.state_when(lambda state: reason(state) == "StorageFailing")
    assert reason(await pod.session.apply_posture(CLOSED)) == "StorageFailing"
    pod.operator().config_set("stop-writes-on-bgsave-error", "no")
    assert reason(await pod.session.state()) is None


async def test_full_memory_is_an_obstacle_unless_something_can_be_evicted(pods):
    pod = await pods.open({"maxmemory": "8mb", "maxmemory-policy": "volatile-lru"})
    assert reason(await pod.session.state()) is None
    write_until_refused(pod, "maxmemory", size=100_000)
    assert reason(await pod.session.state()) == "MemoryFull"
    pod.operator().config_set("maxmemory-policy", "allkeys-lru")
    pod.application.set("more", "x" * 100_000)
    assert reason(await pod.session.state()) is None


async def test_the_login_is_kept_at_the_password_that_was_given(pods):
    pod = await pods.open()
    await pod.apply(accounts_of(pod.driver, CREDENTIALS | {"password": TYPED}))
    assert pod.client("default", TYPED).set("key", "x")
    with pytest.raises(AuthenticationError):
        pod.client("default", CREDENTIALS["password"]).ping()

    pod.operator().execute_command("ACL", "SETUSER", "default", "off", ">other")
    assert reason(await pod.session.state()) is None
    assert pod.client("default", TYPED).ping()


async def test_a_password_stays_text_at_the_launch(pods):
    typed = {key: f"{TYPED}{key}\n" for key in ("password", "operator-password", "replication-password")}
    pods.credentials = CREDENTIALS | typed
    active = await pods.open()
    await pods.follower_of(active)
    assert active.client("default", typed["password"]).set("key", "x")
    assert not (active.data / "made").exists()


async def test_an_engine_that_takes_no_more_clients_says_so(pods):
    active = await pods.open({"maxclients": "8"})
    await pods.follower_of(active)
    with contextlib.suppress(ConnectionError):
        for _ in range(8):
            assert reason(await active.session.state()) is None
            (last := active.client("default", CREDENTIALS["password"])).ping()
            if reason(await active.session.state()):
                break
    assert reason(await active.session.state()) == "TooManyClients"
    with pytest.raises(ConnectionError):
        active.client("default", CREDENTIALS["password"]).ping()
    last.close()
    await active.state_when(lambda state: not state.obstacle)


def limited(pod, memory):
    return replace(pod.settings, resources=Resources(limits={"memory": memory}))


def maxmemory(pod):
    return int(pod.operator().config_get("maxmemory")["maxmemory"])


async def test_a_memory_limit_gives_a_default_that_the_user_can_overrule(pods):
    pod, own = await pods.closed(), await pods.closed({"maxmemory": "0"})
    for each in (pod, own):
        await each.session.configure(limited(each, "40Mi"))
    assert (maxmemory(pod), maxmemory(own)) == (20 * MEBIBYTE, 0)
    await pod.session.apply_posture(Posture("open"))
    write_until_refused(pod, "maxmemory", size=100_000)
    assert (reason(await pod.session.state()), maxmemory(pod)) == ("MemoryFull", 20 * MEBIBYTE)

    await pod.kill()
    await pod.ready()
    await pod.session.configure(limited(pod, "40Mi"))
    assert maxmemory(pod) == 20 * MEBIBYTE


async def test_the_default_evicts_nothing_from_data_that_is_already_larger(pods):
    config = {"maxmemory-policy": "allkeys-lru"}
    active, standby = await pods.open(config), await pods.closed(config)
    for number in range(360):
        active.application.set(number, "x" * 64_000)
    for pod in (active, standby):
        await pod.session.configure(limited(pod, "40Mi"))
    await active.session.apply_posture(Posture("open", followers=(standby.name,)))
    await standby.session.apply_posture(Posture("following", active.address))
    await standby.state_when(lambda state: state.linked)
    await standby.session.apply_posture(Posture("open"))

    for pod in (active, standby):
        pod.application.set("more", "x")
        assert pod.application.dbsize() == 361
        assert 20 * MEBIBYTE < maxmemory(pod) < 40 * MEBIBYTE
        assert "half of its memory limit" in (await pod.session.vitals()).warnings[0]


async def test_a_key_that_expires_is_freed_in_the_background_unless_the_user_says_no(pods):
    pod, own = await pods.open(), await pods.closed({"lazyfree-lazy-expire": "no"})
    for each in (pod, own):
        await each.session.configure(each.settings)
    pod.application.hset("rows", mapping=dict.fromkeys(range(1000), "x"))
    pod.application.pexpire("rows", 1)
    operator = pod.operator()
    await until(lambda: operator.info("memory")["lazyfreed_objects"])
    settings = own.operator().config_get("lazyfree-lazy-e*")
    assert settings == {"lazyfree-lazy-expire": "no", "lazyfree-lazy-eviction": "yes"}


@pytest.mark.parametrize("own", [None, "6mb"], ids=["by-default", "with-a-limit-of-the-users"])
async def test_what_a_client_sends_into_the_fence_evicts_no_data(pods, own):
    config = {"maxmemory": "32mb", "maxmemory-policy": "allkeys-lru"}
    pod = await pods.open(config | ({"maxmemory-clients": own} if own else {}))
    await pod.session.configure(pod.settings)
    for number in range(1000):
        pod.application.set(number, "x" * 10_000)
    before = pod.operator().config_get("maxmemory-clients")
    bystander = pod.application.client_id()
    await pod.session.apply_posture(Posture("fenced"))

    with socket.create_connection((HOST, pod.port), timeout=30) as bulk, contextlib.suppress(OSError):
        bulk.sendall(f"AUTH {CREDENTIALS['password']}\r\n".encode())
        for _ in range(64):
            bulk.sendall(f"SET bulk {'x' * 1014}\r\n".encode() * 1024)
        await pod.session.apply_posture(Posture("open"))
        pod.application.set("more", "x")

    # Another agent opens it.
    await pod.connect()
    await pod.session.configure(pod.settings)
    await pod.session.apply_posture(Posture("open"))
    assert pod.application.exists(*range(1000)) == 1000
    assert pod.application.client_id() == bystander
    assert pod.operator().config_get("maxmemory-clients") == before
