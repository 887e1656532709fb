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
from tests.support.waiting import until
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


def is_routed(lab: Lab, kubectl: Kubectl) -> bool:
    address = kubectl.field("service/new", ".spec.clusterIP")
    web = kubectl("get", "endpointslices", "-l", "app=web", "-o", "jsonpath={..conditions.ready}")
    script = "for each in new new.pods; do valkey-cli -t 2 -h $each ping || true; done"
    answers = kubectl("exec", "old", "--", "sh", "-c", script).split()
    try:
        with lab.entered():
            return web == "true" and answers == ["PONG"] * 2 and ping(address)
    except OSError:
        return False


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
    # Endpoints follow a pod's readiness, and after an outage of the API server they can take a minute.
    until(lambda: is_routed(shared_lab, kubectl), "the Services to lead to their pods", timeout_s=120)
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
        "import aiohttp, lightkube, msgspec, psycopg, ssl, valkey, yaml, importlib.util as u, os;"
        "print(os.getuid(), u.find_spec('pytest'), u.find_spec('rattler'));"
        "print(psycopg.pq.__impl__)"
    )
    assert kubectl("exec", "web", "--", "python", "-c", script) == "65532 None None\nbinary"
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


POSTGRES_SCRIPT = """
set -e
export PGDATA=$PGDATA/pgdata PGHOST=127.0.0.1
initdb --encoding=UTF8 --locale=C --locale-provider=builtin --builtin-locale=C.UTF-8 --data-checksums \\
  --auth=trust --no-sync >/dev/shm/log 2>&1 || cat /dev/shm/log
nice setsid pg_ctl start --silent --log=$PGDATA/log --options=--unix_socket_directories=
psql -qAtc "SET timezone = 'Asia/Tokyo'; LOAD 'libpqwalreceiver'; DO 'BEGIN END'; SELECT user, upper('é')"
for name in pg_basebackup pg_controldata pg_isready pg_rewind pg_waldump; do $name --version; done
"""


def test_the_other_engines_images_work_with_a_read_only_root(kubectl: Kubectl) -> None:
    scripts = {
        **dict.fromkeys(("postgres:17.9", "postgres:17.10"), POSTGRES_SCRIPT),
        **dict.fromkeys(
            ("redis:7.2.11", "redis:8.8.0"), "id -un; redis-cli --version; redis-server --version"
        ),
    }
    names = {image: re.sub(r"\W", "-", image) for image in scripts}
    for image, script in scripts.items():
        container = {
            "image": image,
            "command": ["sh", "-c", script],
            "securityContext": {"runAsUser": 999, "readOnlyRootFilesystem": True},
            "volumeMounts": [{"name": "data", "mountPath": "/var/lib/postgresql/data"}],
        }
        volumes = [{"name": "data", "emptyDir": {}}]
        kubectl.create(pod(names[image], container, volumes=volumes, restartPolicy="Never"))
    for image, name in names.items():
        user, version = image.split(":")
        first, *rest = output_of(kubectl, name).splitlines()
        assert first == {"postgres": "postgres|É", "redis": "redis"}[user]
        assert {version in line for line in rest} == {True}


def test_an_image_is_made_from_files(lab: Lab, kubectl: Kubectl, tmp_path: Path) -> None:
    (tmp_path / "greet.py").write_text("print('hello')")
    lab.load_files_image(tmp_path, "example/greeter:1", on_operator=True)
    command = {"image": "example/greeter:1", "command": ["python", "/greet.py"]}
    kubectl.create(pod("greeter", command, restartPolicy="Never"))

    # An image with nothing else needs a program that needs no library.
    busybox = subprocess.check_output(
        kubectl.argv("exec", "web", "--", "cat", "/bin/busybox"), env=lab.environment()
    )
    (tmp_path / "ls").write_bytes(busybox)
    (tmp_path / "ls").chmod(0o755)
    lab.load_files_image(tmp_path, "files.example/bare:1")
    kubectl.create(
        pod("bare", {"image": "files.example/bare:1", "command": ["/ls", "/"]}, restartPolicy="Never")
    )

    assert output_of(kubectl, "greeter") == "hello"
    assert {"greet.py", "usr"} & set(output_of(kubectl, "bare").split()) == {"greet.py"}
    with pytest.raises(LabError, match="with a tag"):
        lab.load_files_image(tmp_path, "untagged")


def output_of(kubectl: Kubectl, name: str) -> str:
    until(lambda: kubectl.field(f"pod/{name}", ".status.phase") in ("Succeeded", "Failed"), f"{name} to end")
    output = kubectl("logs", name)
    assert kubectl.field(f"pod/{name}", ".status.phase") == "Succeeded", output
    return output


@pytest.mark.soak
def test_the_helm_image_is_loaded_on_request(shared_lab: Lab, kubectl: Kubectl) -> None:
    container = {"image": shared_lab.load_helm_image(), "args": ["version", "--short"]}
    kubectl.create(pod("helm", container, restartPolicy="Never"))
    kubectl("wait", "--for=jsonpath={.status.phase}=Succeeded", "pod/helm")
    assert kubectl("logs", "helm").startswith("v3.19.0")


def test_a_plain_lab_has_no_depot(shared_lab: Lab) -> None:
    assert not shared_lab.upgradable
    with pytest.raises(LabError, match="--upgradable"):
        shared_lab.depot.os_image("2")
