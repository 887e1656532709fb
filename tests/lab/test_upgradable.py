"""The upgradable lab. These tests use up its upgrades, so they start a lab of their own."""

import base64
import io
import json
import os
import ssl
import subprocess
import tarfile
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from tests.lab.support import Kubectl, pod, resource
from underway.lab import Lab, LabError, lab_remains, running_lab, start_lab, stop_lab
from underway.lab.impl.shell import wait_until

pytestmark = [pytest.mark.lab, pytest.mark.soak]

HELM_IMAGE = "alpine/helm:3.19.0"
OS_SCRIPT = """
grep -qF "uri: oci://$0" /host/etc/elemental/deployment.yaml && exit 0
upgrader "$0" && chroot /host reboot && sleep 60
"""
HELM_CHART_KIND = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "helmcharts.helm.cattle.io"},
    "spec": {
        "group": "helm.cattle.io",
        "scope": "Namespaced",
        "names": {"kind": "HelmChart", "plural": "helmcharts"},
        "versions": [
            {
                "name": "v1",
                "served": True,
                "storage": True,
                "schema": {
                    "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
                },
            }
        ],
    },
}


@pytest.fixture(scope="module")
def lab() -> Iterator[Lab]:
    if os.geteuid() != 0:
        pytest.skip("the lab needs root")
    if running_lab():
        pytest.skip("a lab is up, and these tests need a new one")
    try:
        yield start_lab(clusters=2, nodes=2, upgradable=True)
    finally:
        stop_lab()
    assert lab_remains() == []


def on(lab: Lab, node: str) -> Kubectl:
    return Kubectl(lab, "default", node.partition("-")[0])


def info(lab: Lab, node: str) -> dict[str, str]:
    return json.loads(on(lab, node).field(f"node/{node}", ".status.nodeInfo"))


def start_job(lab: Lab, name: str, node: str, container: dict[str, Any], retries: int = 3) -> None:
    host = {"securityContext": {"privileged": True}, "volumeMounts": [{"name": "host", "mountPath": "/host"}]}
    volumes = [{"name": "host", "hostPath": {"path": "/"}}]
    spec = pod(name, container | host, nodeName=node, restartPolicy="Never", volumes=volumes)["spec"]
    job = resource("Job", name, backoffLimit=retries, template={"spec": spec})
    on(lab, node).create(job | {"apiVersion": "batch/v1"})


def await_job(lab: Lab, name: str, node: str, outcome: str = "Complete") -> str:
    def ended() -> bool:
        try:
            return outcome in on(lab, node).field(f"job/{name}", ".status.conditions[*].type").split()
        except AssertionError:  # the API server is down
            return False

    wait_until(ended, f"the Job {name} to be {outcome}", timeout=70)
    return on(lab, node)("logs", f"--selector=job-name={name}")


def os_upgrade(image: str) -> dict[str, Any]:
    return {"image": image, "command": ["/bin/sh", "-c", OS_SCRIPT, image]}


def control_plane(lab: Lab, cluster: str) -> dict[str, int]:
    programs = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
    return {name: int(lab.kubeconfig(cluster).with_name(f"{name}.pid").read_text()) for name in programs}


def version_of(pid: int) -> str:
    return subprocess.check_output([f"/proc/{pid}/exe", "--version"], text=True).split()[1]


def test_it_starts_at_the_earlier_versions(lab: Lab) -> None:
    found = running_lab()
    assert found and found.upgradable
    for cluster, nodes in lab.clusters.items():
        with_role = on(lab, cluster)("get", "nodes", "-oname", "-lnode-role.kubernetes.io/control-plane")
        assert with_role == f"node/{nodes[0]}"
        assert version_of(control_plane(lab, cluster)["kube-apiserver"]) == "v1.33.4"
        for each in (info(lab, node) for node in nodes):
            assert (each["osImage"], each["kubeletVersion"]) == ("Underway Lab 1", "v1.33.4")


def test_published_files_are_served_over_tls(lab: Lab, tmp_path: Path) -> None:
    (tmp_path / "a.txt").write_text("hello")
    depot = lab.depot
    assert depot.publish_files(tmp_path, "data/a:1.0") == f"{depot.registry}/data/a:1.0"
    tls = urllib.request.HTTPSHandler(context=ssl.create_default_context(cadata=depot.ca))
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), tls)
    opener.addheaders = [("Accept", "application/vnd.oci.image.manifest.v1+json")]
    base = f"https://{depot.registry}/v2/data/a"
    for cluster in lab.clusters:
        with lab.entered(cluster):
            (layer,) = json.load(opener.open(f"{base}/manifests/1.0", timeout=5))["layers"]
            blob = opener.open(f"{base}/blobs/{layer['digest']}", timeout=5).read()
        with tarfile.open(fileobj=io.BytesIO(blob)) as archive:
            assert archive.extractfile("a.txt").read() == b"hello"
    for name in ("../a:1", "a", "A:1"):
        with pytest.raises(LabError, match="not a repository with a tag"):
            depot.publish_files(tmp_path, name)


def test_helm_in_a_pod_reads_published_charts(lab: Lab, tmp_path: Path) -> None:
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: shop, version: 0.0.1, appVersion: seven}")
    for version in ("1.0.0", "1.1.0"):
        lab.depot.publish_chart(tmp_path, version)
    arguments = ["show", "chart", "shop", "--version=1.0.0", f"--repo={lab.depot.charts_url}"]
    start_job(lab, "helm", "c2-n2", {"image": HELM_IMAGE, "args": arguments}, retries=0)
    assert {"version: 1.0.0", "appVersion: seven"} <= set(await_job(lab, "helm", "c2-n2").splitlines())
    with pytest.raises(LabError, match="package the chart"):
        lab.depot.publish_chart(tmp_path, "soon")


def test_a_missing_image_fails_to_pull(lab: Lab) -> None:
    kubectl = on(lab, "c1")
    images = {"full": f"{lab.depot.registry}/lab/os:9", "short": "rancher/rke2-upgrade:v9"}
    kubectl.create(*(pod(name, {"image": image}) for name, image in images.items()))
    for name in images:
        waiting = ".status.containerStatuses[0].state.waiting"
        wait_until(lambda: "not found" in kubectl.field(f"pod/{name}", waiting), "the pull", timeout=15)  # noqa: B023
    kubectl("delete", "pod", *images, "--wait=false")


def test_the_broken_os_changes_nothing(lab: Lab) -> None:
    before = info(lab, "c2-n2")
    start_job(lab, "broken", "c2-n2", os_upgrade(lab.depot.os_image("broken")), retries=0)
    start_job(lab, "present", "c2-n2", os_upgrade(lab.depot.os_image("1")), retries=0)
    assert "the image is damaged" in await_job(lab, "broken", "c2-n2", "Failed")
    assert await_job(lab, "present", "c2-n2") == ""
    assert info(lab, "c2-n2") == before


def test_an_os_upgrade_reboots_a_worker_and_leaves_the_control_plane(lab: Lab) -> None:
    kubectl = on(lab, "c1")
    kubectl.create(pod("resident", {"image": "pause:1"}, nodeName="c1-n2"))
    kubectl.await_ready("resident")
    before, processes = info(lab, "c1-n2"), control_plane(lab, "c1")
    start_job(lab, "os", "c1-n2", os_upgrade(lab.depot.os_image("2")))
    await_job(lab, "os", "c1-n2")
    after = info(lab, "c1-n2")
    assert after["osImage"] == "Underway Lab 2"
    assert after["bootID"] != before["bootID"]
    assert control_plane(lab, "c1") == processes
    kubectl.await_ready("resident")
    assert kubectl.field("pod/resident", ".status.containerStatuses[0].restartCount") == "1"


def test_a_kubernetes_upgrade_reaches_every_program_and_the_packaged_chart(lab: Lab, tmp_path: Path) -> None:
    system = Kubectl(lab, "kube-system", "c1")

    def install_packaged_chart(version: str) -> None:
        def annotations() -> str:
            return system("get", "helmcharts", "-ojsonpath={.items[*].metadata.annotations}")

        wait_until(lambda: version in annotations(), f"the packaged chart {version}", timeout=10)
        chart = tmp_path / "chart.tgz"
        chart.write_bytes(base64.b64decode(system.field("helmchart/rke2-beacon", ".spec.chartContent")))
        helm = ["helm", "upgrade", "--install", "--wait", "-nkube-system", "rke2-beacon", str(chart)]
        subprocess.run(lab.command(helm), env=lab.environment(), check=True, timeout=60)
        assert system.field("deployment/rke2-beacon", ".spec.template.metadata.labels.version") == version

    system.create(HELM_CHART_KIND)
    system("wait", "--for=condition=Established", "crd/helmcharts.helm.cattle.io")
    install_packaged_chart("1.33.4")
    processes, others = control_plane(lab, "c1"), control_plane(lab, "c2")
    for node in lab.clusters["c1"]:
        before = info(lab, node)
        start_job(lab, node, node, {"image": "rancher/rke2-upgrade:v1.34.3"})
        assert "The node runs Kubernetes v1.34.3." in await_job(lab, node, node)
        after = info(lab, node)
        assert (after["kubeletVersion"], after["osImage"]) == ("v1.34.3", before["osImage"])
        assert after["bootID"] != before["bootID"]
    restarted = control_plane(lab, "c1")
    assert not set(restarted.values()) & set(processes.values())
    assert {version_of(pid) for name, pid in restarted.items() if name != "etcd"} == {"v1.34.3"}
    assert control_plane(lab, "c2") == others
    install_packaged_chart("1.34.3")


def test_faults_still_work_after_a_reboot(lab: Lab) -> None:
    start_job(lab, "os", "c2-n1", os_upgrade(lab.depot.os_image("3")))
    await_job(lab, "os", "c2-n1")
    rebooted = info(lab, "c2-n1")
    for name in ("c2", "c2-n1"):
        lab.fault("kill", name)
        lab.fault("heal", name)
    wait_until(lambda: info(lab, "c2-n1")["bootID"] != rebooted["bootID"], "another boot", timeout=30)
    assert info(lab, "c2-n1")["osImage"] == "Underway Lab 3"
    print(*(lab.kubeconfig(name).with_name("upgrades.log").read_text() for name in lab.clusters))
