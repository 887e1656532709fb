"""The data formats of Valkey's and Redis's releases."""

import pytest

from tests.router.proxy_support import until
from underway.drivers import Posture
from underway.drivers.valkey.driver import ValkeyDriver

VALKEY = ValkeyDriver()
IMAGES = {"7.2.11": "redis", "8.8.0": "redis", "9.0.3": "valkey/valkey", "9.1.0": "valkey/valkey"}


def can_follow(follower, source):
    return VALKEY.reads(VALKEY.data_format(follower), VALKEY.data_format(source))


@pytest.mark.parametrize(
    ("old", "new", "forward", "back"),
    [
        ("redis:7.4", "redis:8.4.1", True, True),
        ("redis:7.4", "redis:8.8", True, False),
        ("redis:8.6", "redis:8.8", True, False),
        ("redis:8.8", "redis:8.10", True, False),
        ("redis:8.10", "redis:8.10.3", True, True),
        ("redis:8.10", "redis:9.0", True, False),
        ("redis:7.2", "valkey/valkey:8.1", True, True),
        ("redis:7.2", "valkey/valkey:9.1", True, False),
        ("redis:7.4", "valkey/valkey:9.1", False, False),
        ("redis:8.10", "valkey/valkey:9", False, False),
        ("valkey/valkey:8.1", "redis:8.8", True, False),
        ("valkey/valkey:9.0", "valkey/valkey:9.1", True, True),
        ("valkey/valkey:9.1", "valkey/valkey:10.0", True, False),
    ],
)
def test_which_release_can_follow_which(old, new, forward, back):
    assert (can_follow(new, old), can_follow(old, new)) == (forward, back)


@pytest.mark.programs
@pytest.mark.parametrize("pods", list(IMAGES), indirect=True)
async def test_the_tag_and_the_engine_tell_the_format_that_it_writes(pods):
    pod = await pods.open()
    pod.application.set("key", "x")
    # A dump ends with its format, and a checksum.
    written = int.from_bytes(pod.application.dump("key")[-10:-8], "little")
    assert (await pod.session.state()).data_format == written
    assert VALKEY.data_format(f"{IMAGES[pods.version]}:{pods.version}") == written


@pytest.mark.programs
@pytest.mark.parametrize("pods", ["8.8.0"], indirect=True)
async def test_valkey_cannot_copy_from_a_later_redis(pods):
    active, standby = await pods.open(), await pods.closed(version="9.1.0")
    await active.session.apply_posture(Posture("open", followers=(standby.name,)))
    await standby.session.apply_posture(Posture("following", active.address))
    await until(lambda: "Can't handle RDB format version" in standby.log.read_text())
