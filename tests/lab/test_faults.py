"""Each fault and its healing, on a stand-in for an engine."""

import json
import socket
import subprocess
import sys
import uuid
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import pytest

from tests.lab.support import Kubectl, claim, pod
from tests.support.waiting import until
from underway.api import names
from underway.lab import Lab, LabError

pytestmark = pytest.mark.lab

ENGINE = "stand-in"
PORT = 6379
SILENCE_S = 0.25
PROCESS_ONE = """
mkdir -p /dev/shm/underway
while :; do
  valkey-server --protected-mode no --appendonly yes --appendfsync always &
  echo $! >/dev/shm/underway/pid
  wait
done
"""


def engine_pod(name: str, **spec: Any) -> dict[str, Any]:
    container = {
        "image": "valkey/valkey:9.1.0",
        "command": ["sh", "-c", PROCESS_ONE],
        "volumeMounts": [
            {"name": "data", "mountPath": "/data"},
        ],
    }
    data = {"name": "data", "persistentVolumeClaim": {"claimName": name}}
    made = pod(name, container, volumes=[data], **spec)
    made["metadata"]["labels"][names.ENGINE_LABEL] = name
    return made


def ask(connection: socket.socket, command: str = "PING", timeout: float = 5) -> str:
    connection.settimeout(timeout)
    connection.sendall(f"{command}\r\n".encode())
    return connection.recv(4096).decode()


def ask_anew(address: str, command: str = "PING") -> str:
    """Empty if there is no answer."""
    try:
        with socket.create_connection((address, PORT), timeout=1) as connection:
            return ask(connection, command)
    except OSError:
        return ""


def assert_unanswered(connection: socket.socket) -> None:
    with pytest.raises(TimeoutError):
        ask(connection, timeout=SILENCE_S)


def assert_answered_late(connection: socket.socket) -> None:
    connection.settimeout(10)
    assert connection.recv(4096) == b"+PONG\r\n"


def assert_silent(address: str, port: int) -> None:
    with pytest.raises(TimeoutError):
        socket.create_connection((address, port), timeout=SILENCE_S)


def address_of(kubectl: Kubectl, name: str) -> str:
    def answering() -> str | None:
        address = kubectl.field(f"pod/{name}", ".status.podIP")
        return address if address and ask_anew(address) else None

    with kubectl.lab.entered():
        return until(answering, f"{name} to answer")


@dataclass
class StandIn:
    kubectl: Kubectl
    node: str
    node_address: str
    address: str
    connections: ExitStack

    def fault(self, kind: Any) -> None:
        self.kubectl.lab.fault(kind, ENGINE, self.kubectl.namespace)

    def connect(self) -> socket.socket:
        connection = self.connections.enter_context(socket.create_connection((self.address, PORT), timeout=5))
        assert ask(connection) == "+PONG\r\n"
        return connection


@pytest.fixture(scope="module")
def kubectl(shared_lab: Lab) -> Iterator[Kubectl]:
    kubectl = Kubectl(shared_lab, f"faults-{uuid.uuid4().hex[:8]}")
    kubectl("create", "namespace", kubectl.namespace)
    kubectl("wait", "--for=create", "serviceaccount/default")
    kubectl.create(claim(ENGINE), engine_pod(ENGINE))
    yield kubectl
    kubectl("delete", "namespace", kubectl.namespace, "--wait=false")


@pytest.fixture
def engine(lab: Lab, kubectl: Kubectl) -> Iterator[StandIn]:
    address = address_of(kubectl, ENGINE)
    node, node_address = kubectl.field(f"pod/{ENGINE}", ".spec.nodeName} {.status.hostIP").split()
    with ExitStack() as connections:
        yield StandIn(kubectl, node, node_address, address, connections)
    for name in ("c1", node, ENGINE):
        lab.fault("heal", name, kubectl.namespace)


def test_a_killed_engine_is_restarted_by_its_process_one(engine: StandIn) -> None:
    connection = engine.connect()
    engine.fault("kill")
    assert connection.recv(16) == b""
    until(lambda: ask_anew(engine.address), "the engine to restart")
    assert engine.kubectl.field(f"pod/{ENGINE}", ".status.containerStatuses[0].restartCount") == "0"


def test_a_frozen_engine_answers_when_it_is_healed(engine: StandIn) -> None:
    connection = engine.connect()
    engine.fault("freeze")
    engine.fault("freeze")
    assert_unanswered(connection)
    engine.fault("heal")
    assert_answered_late(connection)


def test_a_freeze_holds_the_engines_children_until_they_are_healed_even_as_orphans(engine: StandIn) -> None:
    def states() -> list[str]:
        script = "grep -ls '^Name:.valkey' /proc/[0-9]*/status | xargs grep -h ^State: | cut -f2 | cut -c1"
        return engine.kubectl("exec", ENGINE, "--", "sh", "-c", script).split()

    connection = engine.connect()
    for command in ("SET slow 1", "CONFIG SET rdb-key-save-delay 2000000", "BGSAVE"):
        assert ask(connection, command).startswith("+")
    engine.fault("freeze")
    assert states() == ["T", "T"]
    engine.fault("kill")
    engine.fault("heal")
    assert "T" not in states()


def test_a_cut_engine_is_reached_only_from_its_own_pod(lab: Lab, engine: StandIn) -> None:
    outside = engine.connect()
    with lab.entered_pod(engine.kubectl.namespace, ENGINE):
        beside = engine.connect()
    engine.fault("cut")
    engine.fault("cut")
    assert_unanswered(outside)
    assert ask(beside) == "+PONG\r\n"
    with lab.entered_node(engine.node):
        assert_silent(engine.address, PORT)
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("10.77.1.1", 0))
        listener.settimeout(SILENCE_S)
        with (
            lab.entered_pod(engine.kubectl.namespace, ENGINE),
            socket.socket(type=socket.SOCK_DGRAM) as sender,
        ):
            sender.sendto(b"out", listener.getsockname())
        with pytest.raises(TimeoutError):
            listener.recv(16)
    engine.fault("heal")
    assert_answered_late(outside)


def test_an_engine_can_be_healed_after_its_pod_has_gone(lab: Lab, kubectl: Kubectl) -> None:
    kubectl.create(claim("brief"), engine_pod("brief"))
    address_of(kubectl, "brief")
    lab.fault("cut", "brief")
    lab.fault("freeze", "brief")
    kubectl("delete", "pod", "brief", "--force")
    lab.fault("heal", "brief")


def test_a_frozen_node_stops_its_pods(lab: Lab, engine: StandIn) -> None:
    connection = engine.connect()
    lab.fault("freeze", engine.node)
    lab.fault("freeze", engine.node)
    assert_unanswered(connection)
    assert engine.kubectl.field(f"pod/{ENGINE}", ".status.containerStatuses[0].ready") == "true"
    lab.fault("heal", engine.node)
    assert_answered_late(connection)


def test_a_cut_node_goes_on_by_itself(lab: Lab, engine: StandIn) -> None:
    outside = engine.connect()
    lab.fault("cut", engine.node)
    assert_unanswered(outside)
    with lab.entered_node(engine.node):
        engine.connect()
        assert_silent("10.77.1.1", 6443)
    with lab.entered_node(next(name for name in lab.clusters["c1"] if name != engine.node)):
        assert_silent(engine.address, PORT)
    lab.fault("heal", engine.node)
    assert_answered_late(outside)


def test_a_killed_node_is_silent_and_boots_with_its_disk(lab: Lab, engine: StandIn) -> None:
    connection = engine.connect()
    assert ask(connection, "SET key kept") == "+OK\r\n"
    lab.fault("kill", engine.node)
    lab.fault("kill", engine.node)
    assert_unanswered(connection)
    assert_silent(engine.address, PORT)
    assert_silent(engine.node_address, 10250)
    with pytest.raises(LabError, match="not running"):
        engine.fault("cut")
    lab.fault("heal", engine.node)
    assert "kept" in ask_anew(address_of(engine.kubectl, ENGINE), "GET key")
    assert engine.kubectl.field(f"pod/{ENGINE}", ".status.containerStatuses[0].restartCount") == "1"


def test_a_cut_cluster_hides_its_api_server_from_nodes_and_pods(lab: Lab, engine: StandIn) -> None:
    lab.fault("cut", "c1-api")
    with lab.entered_node(engine.node):
        assert_silent("10.77.1.1", 6443)
    with lab.entered_pod(engine.kubectl.namespace, ENGINE):
        assert_silent("10.96.0.1", 443)
        assert resolves("kubernetes.default")
        lab.fault("heal", "c1")
        socket.create_connection(("10.96.0.1", 443), timeout=5).close()


@pytest.mark.parametrize("kind", ["freeze", "kill"])
def test_pods_dns_and_faults_outlast_the_control_plane(lab: Lab, engine: StandIn, kind: Any) -> None:
    kubectl = engine.kubectl
    connection = engine.connect()
    lab.fault(kind, "c1")
    lab.fault(kind, "c1")
    with (
        pytest.raises(TimeoutError if kind == "freeze" else ConnectionRefusedError),
        socket.create_connection(("10.77.1.1", 6443), timeout=SILENCE_S) as api,
    ):
        ask(api, "GET / HTTP/1.0\r\n", SILENCE_S)
    assert resolves("kubernetes.default")
    engine.fault("freeze")
    assert_unanswered(connection)
    engine.fault("heal")
    assert_answered_late(connection)

    lab.fault("heal", "c1")
    assert kubectl("get", "--raw", "/readyz") == "ok"
    # This takes the scheduler, the controllers and the provisioner of volumes.
    kubectl.create(claim(kind), engine_pod(kind))
    kubectl("wait", "--for=jsonpath={.status.phase}=Bound", f"pvc/{kind}")


def test_the_command_and_its_errors(lab: Lab, engine: StandIn) -> None:
    def command(*arguments: str) -> subprocess.CompletedProcess[str]:
        argv = [sys.executable, "-m", "underway.cli", "lab", "fault", *arguments]
        return subprocess.run(argv, capture_output=True, text=True, timeout=60)

    unknown = command("kill", "nothing")
    assert unknown.returncode == 1
    (line,) = unknown.stderr.splitlines()
    assert all(name in line for name in ("c1, c1-n1", ENGINE))

    twin = pod(f"twin-{engine.kubectl.namespace}", {"image": "pause:1"}, schedulerName="none")
    twin["metadata"]["labels"][names.ENGINE_LABEL] = ENGINE
    elsewhere = Kubectl(lab, "default")
    elsewhere.create(twin)
    try:
        with pytest.raises(LabError, match=f"-n default .* or -n {engine.kubectl.namespace}"):
            lab.fault("kill", ENGINE)
        healed = command("heal", ENGINE, "-n", engine.kubectl.namespace, "-o", "json")
        assert json.loads(healed.stdout) == {"fault": "heal", "name": ENGINE}
    finally:
        elsewhere("delete", "pod", twin["metadata"]["name"])


def resolves(service: str) -> bool:
    labels = f"{service}.svc.cluster.local".encode().split(b".")
    question = b"".join(bytes([len(label)]) + label for label in labels) + b"\0\0\1\0\1"
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.settimeout(5)
        client.sendto(b"\0\1\1\0\0\1\0\0\0\0\0\0" + question, ("10.77.1.1", 53))
        return client.recv(512)[6:8] == b"\0\1"
