"""The release-operator and the executors in the ordinary lab, with an OS upgrade that reboots nothing."""

import json

import pytest

from tests.executors.bench import CRDS, ROOT_IMAGE, Bench
from tests.support.crds import holds
from tests.support.monitoring import sound_scrape, until_exported
from tests.support.releases import NodeWitness, failure_of, release_status, until_saying
from tests.support.waiting import until

pytestmark = pytest.mark.lab

OS_IMAGE = "underway.dev/os-image"
NOTHING_TO_DO = "printf current > /dev/termination-log"


@pytest.fixture
def bench(lab, request):
    failures = request.session.testsfailed
    lab.load_helm_image()
    bench = Bench(lab)
    try:
        bench.deploy()
        until(lambda: all(holds(bench.read("crd", name), "Established") for name in CRDS), "the CRDs")
        yield bench
        if request.session.testsfailed > failures:
            bench.diagnose()
    finally:
        bench.discard()
        bench.kubectl("annotate", "nodes", "--all", f"{OS_IMAGE}-", "underway.dev/upgrade-")
        bench.kubectl("uncordon", *bench.nodes)


def publish(bench, name, image, **components):
    components |= {"operatingSystem": {"image": {"base": image, "iso": image}}}
    manifest = {"schema": "v1", "components": components}
    whole = {"kind": "ConfigMap", "apiVersion": "v1", "metadata": {"name": name}}
    bench.kubectl("apply", "-f", "-", stdin=json.dumps(whole | {"data": {"core": json.dumps(manifest)}}))


def release(bench, name, source, script, **spec):
    upgrader = {"image": ROOT_IMAGE, "command": ["sh", "-c", script]}
    spec = {"version": "2", "configMap": source, "os": upgrader, "disableDrain": True, **spec}
    whole = {"apiVersion": "underway.dev/v1alpha1", "kind": "Release", "metadata": {"name": name}}
    bench.kubectl("apply", "-f", "-", stdin=json.dumps(whole | {"spec": spec}))


def pins(bench):
    return [each["metadata"]["name"] for each in bench.list("configmaps", "underway.dev/release")]


def events(bench, reason):
    return [each["message"] for each in bench.list("events") if each["reason"] == reason]


def installed(bench):
    return [node["metadata"]["annotations"].get(OS_IMAGE) for node in bench.list("nodes")]


@pytest.mark.soak
def test_a_dry_run_a_moved_manifest_and_an_uninstall_half_way(bench):
    publish(
        bench, "first", "os.test/base:2", systemd={"extensions": [{"name": "gpu", "image": "os.test/gpu:1"}]}
    )
    with NodeWitness(bench) as witness:
        release(bench, "r", "first", NOTHING_TO_DO, paused=True)
        until_saying(bench, "it is paused", timeout_s=60)
    (warning,) = until(lambda: events(bench, "ExtensionsLeftOut"), "a warning of the extension")
    assert warning.endswith("not installed by a Release: gpu")
    (cluster,) = release_status(bench)["run"]["clusters"]
    assert ({node["os"] for node in cluster["nodes"]}, witness.admitted) == ({"Pending"}, {})
    until_exported(bench, "release_paused", release="r")
    until_exported(bench, "release_waiting", release="r", reason="Paused")
    until_exported(bench, "release_steps", len(bench.nodes), cluster_name="hub", phase="os", state="Pending")
    executors = map(sound_scrape, bench.list("pods", "underway.dev/component=executors"))
    assert sum(each.value("leader", role="executors") for each in executors) == 1

    # Another source is another run, also at the same version.
    publish(bench, "second", "os.test/base:3")
    release(bench, "r", "second", NOTHING_TO_DO, paused=True)
    until(lambda: "second" in release_status(bench)["run"]["source"], "the other source to be taken up")
    publish(bench, "second", "os.test/base:4")
    assert len(pins(bench)) == 1
    bench.underway("resume")
    until(lambda: any(installed(bench)), "the first node")

    bench.helm("uninstall", "underway")
    assert set(installed(bench)) <= {"os.test/base:3", None}
    found = bench.get("release", "r")
    assert (found["status"]["run"]["outcome"], found["metadata"].get("finalizers")) == ("Aborted", None)
    assert not [node for node in bench.list("nodes") if node["spec"].get("unschedulable")]
    assert not bench.system("get", "plans", "-o", "name").stdout


@pytest.mark.soak
def test_a_failed_release_keeps_its_turn_and_a_lost_copy_is_made_again(bench):
    publish(bench, "first", "os.test/base:2")
    release(bench, "r", "first", "echo no room; exit 1")
    assert "c1-n1 in hub" in failure_of(bench)
    release(bench, "next", "first", NOTHING_TO_DO)
    until_saying(bench, "waits until r is applied or aborted", name="next", timeout_s=30)

    (pin,) = pins(bench)
    bench.kubectl("delete", "configmap", pin)
    bench.kubectl("delete", "pods", "-l", "underway.dev/component=masters")
    until(lambda: pins(bench) == [pin], "the copy to be made again")

    bench.underway("abort", "r")
    bench.underway("release wait", "next", "--timeout=120")
    assert set(installed(bench)) == {"os.test/base:2"}
