"""Settings that change while Valkey or Redis runs."""

import pytest
from msgspec.structs import replace
from valkey import ResponseError

from tests.drivers.valkey_support import REDIS, Pods
from underway.api import Resources
from underway.core import Refused
from underway.drivers import Posture, unknown_settings
from underway.drivers.valkey.launch import live_config
from underway.drivers.valkey.settings import OWN_DEFAULTS, SERVER_DEFAULTS, has_default, main_name

pytestmark = pytest.mark.programs
BUFFERS = "client-output-buffer-limit"


@pytest.fixture(params=["9.1.0", "7.2.11"])
async def pods(request, tmp_path):
    pods = Pods(tmp_path, request.param)
    yield pods
    await pods.remove()


async def configure(pod, config, **more):
    await pod.session.configure(replace(pod.settings, config=config, **more))


def shown(pod, *names):
    return pod.operator().config_get(*names or ["*"])


@pytest.mark.parametrize("pods", ["9.0.3", "9.1.0", *REDIS], indirect=True)
async def test_the_server_takes_every_live_setting_and_has_the_known_defaults(pods):
    pod = await pods.closed()
    operator, fresh = pod.operator(), shown(pod)
    assert fresh.items() >= (SERVER_DEFAULTS | OWN_DEFAULTS).items()
    live = live_config(fresh)
    assert len(live) > 100
    for name, value in live.items():
        operator.config_set(name, value)
        # Two names for one setting would have its default set over the user's value.
        if name != main_name(name) and has_default(name):
            assert fresh[main_name(name)] == value
    for name in (each for each in SERVER_DEFAULTS if fresh[each].isdecimal()):
        operator.config_set(
            name, odd := int(fresh[name]) + (7 if name != "active-defrag-threshold-upper" else -7)
        )
        assert {main_name(each) for each, now in shown(pod).items() if now != fresh[each]} == {name}, odd
        operator.config_set(name, fresh[name])
    with pytest.raises(ResponseError, match="immutable"):
        operator.config_set("databases", 4)


async def test_settings_come_and_go_in_one_process_and_return_after_a_crash(pods):
    launched = {"timeout": "300", "appendfsync": "always", BUFFERS: "pubsub 1mb 1mb 1"}
    pod, plain = await pods.open(launched), await pods.closed()
    await configure(plain, {})
    before = await pod.session.state()
    config = {"maxmemory": "64mb", "save": "900 1", "lua-time-limit": "77", BUFFERS: "normal 9 9 9"}
    wanted = shown(plain, *launched) | {
        "maxmemory": "67108864",
        "save": "900 1",
        "busy-reply-threshold": "77",
    }
    wanted[BUFFERS] = wanted[BUFFERS].replace("normal 0 0 0", "normal 9 9 9")

    await configure(pod, config)
    assert shown(pod, *wanted) == wanted
    after = await pod.session.state()
    assert (after.incarnation, after.posture) == (before.incarnation, before.posture)

    await pod.kill()
    await pod.ready()
    assert shown(pod, "timeout") == {"timeout": "300"}
    await configure(pod, config)
    assert shown(pod, *wanted) == wanted
    await configure(pod, {})
    assert shown(pod, *wanted) == shown(plain, *wanted)


async def test_a_refusal_names_the_setting_and_changes_nothing(pods):
    pod = await pods.open()
    await configure(pod, {"timeout": "300"})
    before = shown(pod)
    with pytest.raises(Refused, match=r"^config\.maxmemory: the engine refuses this value: argument must"):
        await configure(pod, {"loglevel": "debug", "maxmemory": "lots", "tcp-keepalive": "5"})
    with pytest.raises(Refused, match="no such setting") as refusal:
        await configure(pod, {"loglevel": "debug", "typo": "1", "another": "2"})
    assert unknown_settings(str(refusal.value)) == {"typo", "another"}
    with pytest.raises(Refused, match=r"config\.loglevel"):
        await configure(pod, {"loglevel": "debug\r\nCONFIG SET min-replicas-to-write 7"})
    assert shown(pod) == before


async def test_more_clients_than_the_system_allows_are_cut_down_as_at_a_start(pods):
    pod, started = await pods.open(), await pods.closed({"maxclients": str(2**20)})
    await configure(pod, {"maxclients": str(2**31)})
    assert shown(pod, "maxclients") == shown(started, "maxclients")


async def test_underways_own_limits_return_and_outlast_other_changes(pods):
    pod, limited = await pods.open(), {"resources": Resources(limits={"memory": "64Mi"})}
    await configure(pod, {"maxmemory": "1mb"}, **limited)
    await configure(pod, {}, **limited)
    await pod.session.apply_posture(Posture("fenced"))
    bounds = shown(pod, "maxmemory", "maxmemory-clients", BUFFERS)
    assert (bounds["maxmemory"], bounds["maxmemory-clients"] != "0") == (str(32 * 2**20), True)
    assert f"slave {16 * 2**20} " in bounds[BUFFERS]
    await configure(pod, {"timeout": "300"}, **limited)
    assert shown(pod, *bounds) == bounds


async def test_an_engine_that_refuses_its_first_settings_still_keeps_within_its_memory(pods):
    pod = await pods.closed()
    with pytest.raises(Refused):
        await configure(pod, {"typo": "1"}, resources=Resources(limits={"memory": "64Mi"}))
    assert shown(pod, "maxmemory") == {"maxmemory": str(32 * 2**20)}
