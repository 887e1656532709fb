"""What the operator's tests take for granted, tried on a running lab."""

import json
import re
import shutil
import socket
import subprocess
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

import underway
from tests.lab.support import Kubectl, claim, pod, resource
from underway.lab import Lab, LabError, start_lab

pytestmark = pytest.mark.lab

OPERATOR_IMAGE = f"underway:{underway.__version__}"
VALKEY_IMAGES = {"old": "valkey/valkey:9.0.3", "new": "valkey/valkey:9.1.0"}


def valkey_pod(name: str, claim: str, image: str) -> dict[str, Any]:
    return pod(
        name,
        {
            "image": image,
            "volumeMounts": [{"name": "data", "mountPath": "/data"}],
            "readinessProbe": {"tcpSocket": {"port": 6379}, "periodSeconds": 1},
            "args": ["--protected-mode", "no"],
        },
        hostname=name,
        subdomain="pods",
        securityContext={"runAsUser": 999, "runAsGroup": 999, "fsGroup": 999},
        volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": claim}}],
    )


def ping(address: str, port: int = 6379) -> bool:
    with socket.create_connection((address, port), timeout=5) as connection:
        connection.sendall(b"PING\r\n")
        return connection.recv(16) == b"+PONG\r\n"


@pytest.fixture(scope="module")
def kubectl(shared_lab: Lab) -> Iterator[Kubectl]:
    """A namespace with a Valkey of each version, Services for them, and a web server."""
    kubectl = Kubectl(shared_lab, f"lab-{uuid.uuid4().hex[:8]}")
    kubectl("create", "namespace", kubectl.namespace)
    kubectl("wait", "--for=create", "serviceaccount/default")
    web = {
        "image": OPERATOR_IMAGE,
        "command": ["python", "-m", "http.server", "--directory", "/etc"],
        "readinessProbe": {"tcpSocket": {"port": 8000}, "periodSeconds": 1},
        "securityContext": {"runAsNonRoot": True, "readOnlyRootFilesystem": True},
    }
    kubectl.create(
        resource("Service", "new", selector={"app": "new"}, ports=[{"port": 6379}]),
        resource("Service", "pods", selector={"app": "new"}, clusterIP="None"),
        resource("Service", "web", selector={"app": "web"}, ports=[{"port": 8000}]),
        *map(claim, VALKEY_IMAGES),
        *(valkey_pod(name, name, image) for name, image in VALKEY_IMAGES.items()),
        pod("web", web),
    )
    kubectl.await_ready("web", *VALKEY_IMAGES)
    yield kubectl
    kubectl("delete", "namespace", kubectl.namespace, "--wait=false")


def test_a_second_lab_is_refused(lab: Lab) -> None:
    with pytest.raises(LabError, match="already up"):
        start_lab()


def test_an_unknown_cluster_is_refused(lab: Lab) -> None:
    with pytest.raises(LabError, match="It has c1"):
        lab.kubeconfig("elsewhere")


def test_pods_resolve_services_and_the_pods_behind_headless_ones(kubectl: Kubectl) -> None:
    script = "import socket; print(*(socket.getaddrinfo(n, 1)[0][4][0] for n in ('new', 'new.pods')))"
    assert kubectl("exec", "web", "--", "python", "-c", script).split() == [
        kubectl.field("service/new", ".spec.clusterIP"),
        kubectl.field("pod/new", ".status.podIP"),
    ]
    assert kubectl("exec", "old", "--", "valkey-cli", "-h", "new", "ping") == "PONG"


def test_no_connection_to_a_service_or_pod_is_lost(lab: Lab, kubectl: Kubectl) -> None:
    service = kubectl.field("service/new", ".spec.clusterIP")
    with lab.entered():
        assert ping(kubectl.field("pod/new", ".status.podIP"))
        assert all(ping(service) for _ in range(2000))


@pytest.mark.parametrize("name", VALKEY_IMAGES)
def test_valkey_runs_lua_functions(kubectl: Kubectl, name: str) -> None:
    library = "#!lua name=lab\nredis.register_function('answer', function() return 42 end)"
    script = 'valkey-cli function load "$0" && valkey-cli fcall answer 0 && id -un'
    assert kubectl("exec", name, "--", "sh", "-c", script, library).split() == ["lab", "42", "valkey"]


def test_the_operator_image_has_its_programs_and_only_runtime_packages(kubectl: Kubectl) -> None:
    script = (
        "import aiohttp, lightkube, msgspec, ssl, valkey, yaml, importlib.util as u, os;"
        "print(os.getuid(), u.find_spec('pytest'), u.find_spec('rattler'))"
    )
    assert kubectl("exec", "web", "--", "python", "-c", script) == "65532 None None"
    assert kubectl("exec", "web", "--", "haproxy", "-v").startswith("HAProxy")


def test_logs_and_the_api_servers_proxies(kubectl: Kubectl) -> None:
    assert "Ready to accept connections" in kubectl("logs", "new")
    for kind in ("pods", "services"):
        path = f"/api/v1/namespaces/{kubectl.namespace}/{kind}/web:8000/proxy/passwd"
        assert "underway" in kubectl("get", "--raw", path)


def test_port_forward(lab: Lab, kubectl: Kubectl) -> None:
    argv = kubectl.argv("port-forward", "new", ":6379")
    with subprocess.Popen(argv, env=lab.environment(), stdout=subprocess.PIPE, text=True) as forward:
        try:
            assert forward.stdout is not None
            port = re.findall(r":(\d+) ->", forward.stdout.readline())[0]
            with lab.entered():
                assert ping("127.0.0.1", int(port))
        finally:
            forward.kill()


def test_a_volume_outlives_its_pod_grows_and_goes_with_its_claim(kubectl: Kubectl) -> None:
    kubectl.create(claim("kept"), valkey_pod("first", "kept", VALKEY_IMAGES["old"]))
    kubectl.await_ready("first")
    node = kubectl.field("pod/first", ".spec.nodeName")
    kubectl("exec", "first", "--", "sh", "-c", "valkey-cli set key value && valkey-cli save")
    kubectl("delete", "pod", "first")

    kubectl(
        "patch", "pvc/kept", "--patch", json.dumps({"spec": {"resources": {"requests": {"storage": "2Gi"}}}})
    )
    kubectl.create(valkey_pod("second", "kept", VALKEY_IMAGES["new"]))
    kubectl.await_ready("second")
    assert kubectl.field("pod/second", ".spec.nodeName") == node
    assert kubectl("exec", "second", "--", "valkey-cli", "get", "key") == "value"
    assert kubectl.field("pvc/kept", ".status.capacity.storage") == "2Gi"

    volume = kubectl.field("pvc/kept", ".spec.volumeName")
    kubectl("delete", "pod/second", "pvc/kept", "--wait=false")
    kubectl("wait", "--for=delete", f"pv/{volume}")


def test_loading_a_tag_again_replaces_it(lab: Lab, kubectl: Kubectl, tmp_path: Path) -> None:
    source = shutil.copytree(Path(underway.__file__).parent, tmp_path / "underway")
    for edition in ("one", "two"):
        (source / "cli/__init__.py").write_text(f"def main(): print({edition!r})")
        image = lab.load_operator_image(source, "lab-test")
        kubectl.create(pod(edition, {"image": image}, restartPolicy="Never"))
        kubectl("wait", "--for=jsonpath={.status.phase}=Succeeded", f"pod/{edition}")
        assert kubectl("logs", edition) == edition
