"""What the launch command gives a real engine: its settings, its users and its passwords."""

import pytest
from valkey.exceptions import AuthenticationError, NoPermissionError

from tests.drivers.valkey_support import CREDENTIALS
from underway.drivers.valkey.launch import RESERVED

pytestmark = pytest.mark.programs

FORBIDDEN = [
    "REPLICAOF NO ONE",
    "SLAVEOF NO ONE",
    "FAILOVER ABORT",
    "CONFIG SET min-replicas-to-write 0",
    "CONFIG GET primaryauth",
    "ACL SETUSER default +@all",
    "CLIENT UNPAUSE",
    "CLIENT KILL USER operator",
    "PSYNC ? -1",
    "SYNC",
    "REPLCONF ACK 1",
    "FUNCTION FLUSH",
    "FUNCTION RESTORE x FLUSH",
    "MODULE LIST",
    "DEBUG CHANGE-REPL-ID",
    "MONITOR",
    "SHUTDOWN",
]


async def test_an_application_can_change_neither_roles_nor_settings(pods):
    pod = await pods.open({"enable-debug-command": "yes"})
    for command in FORBIDDEN:
        with pytest.raises(NoPermissionError):
            pod.application.execute_command(*command.split())
    for user, password in [(None, None), ("operator", CREDENTIALS["password"])]:
        with pytest.raises(AuthenticationError):
            pod.client(user, password).get("key")


async def test_passwords_are_in_no_argument_and_no_file(pods, tmp_path):
    pod = await pods.open()
    arguments = pod.arguments()
    assert any("valkey-server" in each and str(pod.port) in each for each in arguments)
    files = [file.read_text(errors="replace") for file in tmp_path.rglob("*") if file.is_file()]
    for key in ("password", "operator-password", "replication-password"):
        assert not any(CREDENTIALS[key] in text for text in arguments + files)


async def test_a_value_stays_text(pods):
    config = {
        "syslog-ident": 'a"\nmin-replicas-to-write 0\r\n# \\x41 \\',
        "availability-zone": "$(touch made) `touch made` $OPERATOR_PASSWORD '%s' *",
        "ignore-warnings": "größe\t日本 🙂",
        "save": "900 1 300 10",
        "client-output-buffer-limit": "normal 1 2 3 slave 4 5 6 pubsub 7 8 9",
        "notify-keyspace-events": "",
    }
    pod = await pods.closed(config)
    assert pod.operator().config_get(*config) == config
    assert not (pod.data / "made").exists()


async def test_no_reserved_setting_has_a_name_that_is_not_reserved(pods):
    known = (await pods.closed()).operator().config_get("*").keys()
    assert RESERVED - known == {"include", "rename-command", "user"}
    for name in RESERVED:
        for one, other in [("replica", "slave"), ("primary", "master")]:
            assert {name.replace(one, other), name.replace(other, one)} & known <= RESERVED
