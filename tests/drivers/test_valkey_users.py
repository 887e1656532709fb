"""Declared users, and their passwords, in real servers."""

import pytest
import valkey
from msgspec.structs import replace

from tests.drivers.container import accounts_of
from tests.drivers.valkey_support import CREDENTIALS, Pods
from underway.api import User
from underway.drivers import Account, Credential, Posture, Stamp

pytestmark = pytest.mark.programs

HOSTILE = """on">x'\\+@all"""
PASSWORD = """it's "typed" by hand"""


@pytest.fixture(params=["9.1.0", "7.2.11"])
async def pods(request, tmp_path):
    pods = Pods(tmp_path, request.param)
    yield pods
    await pods.remove()


async def declare(pod, *users, revision="first", **accounts):
    passwords = {user.name: PASSWORD for user in users} | accounts
    await pod.apply(
        accounts_of(pod.driver, CREDENTIALS, revision, **passwords), replace(pod.settings, users=users)
    )


def may(pod, user, command="PING", password=PASSWORD):
    try:
        pod.client(user, password).execute_command(*command.split())
    except (valkey.exceptions.NoPermissionError, valkey.AuthenticationError):
        return False
    return True


async def test_each_access_allows_just_its_work(pods):
    pod = await pods.open()
    await pod.session.stamp(Stamp("ours", 1))
    users = [User(name=access, access=access) for access in ("read", "write", "owner", "monitor")]
    users.append(User(name=HOSTILE, access="owner", keys=("mine:*",)))
    await declare(pod, *users)
    allowed = {
        "GET any": "read write owner",
        "SCAN 0": "read write owner",
        "SET any 1": "write owner",
        "SET mine:1 1": f"write owner {HOSTILE}",
        "PUBLISH news 1": "write owner",
        "FLUSHALL": "owner",
        "INFO": f"read write owner monitor {HOSTILE}",
        "SLOWLOG GET": "monitor",
        "CLIENT LIST": "monitor",
        **dict.fromkeys(("CLIENT UNPAUSE", "REPLICAOF NO ONE", "CONFIG SET save 1", "ACL SETUSER x"), ""),
        **dict.fromkeys(
            ("PSYNC ? -1", "REPLCONF ACK 1", "FAILOVER", "CLIENT KILL USER x", "FUNCTION FLUSH"), ""
        ),
    }
    for command, wanted in allowed.items():
        assert [user.name for user in users if may(pod, user.name, command)] == wanted.split(), command


async def test_passwords_overlap_and_a_removed_user_is_shut_out(pods):
    pod, user = await pods.open(), User(name="analyst", access="read")
    old, new = Credential("analyst", "old"), Credential("analyst", "new")
    await declare(pod, user, analyst=Account(current=old, next=new))
    assert [may(pod, "analyst", password=each) for each in ("old", "new")] == [True, True]
    await declare(pod, user, revision="second", analyst=Account(current=new))
    assert [may(pod, "analyst", password=each) for each in ("old", "new")] == [False, True]
    pod.operator().execute_command("ACL", "SETUSER", "analyst", "off")
    await pod.state_when(lambda _: may(pod, "analyst", password="new"))
    await declare(pod, revision="third")
    assert not may(pod, "analyst", password="new")


async def test_a_demoted_engine_closes_every_users_sessions(pods):
    pod = await pods.open()
    await declare(pod, User(name="writer", access="write"))
    pod.client("writer", PASSWORD).ping()
    await pod.session.apply_posture(Posture("closed"))
    assert {each["user"] for each in pod.operator().client_list()} == {"operator"}


async def test_a_follower_links_again_after_the_own_passwords_have_changed(pods):
    active = await pods.open()
    standby = await pods.follower_of(active)
    new = active.driver.new_credentials()
    for pod in active, standby:
        await pod.apply(accounts_of(pod.driver, new))
    assert not may(active, "follower-s1-e2", password=CREDENTIALS["replication-password"])
    operator = active.client("operator", new["operator-password"])
    assert operator.execute_command("CLIENT", "KILL", "TYPE", "replica") == 1
    await active.state_when(lambda state: state.writable and operator.info()["connected_slaves"] == 1)
