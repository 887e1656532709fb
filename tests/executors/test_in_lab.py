"""The executors with the chart's rights, real Jobs and the real Helm."""

import base64
import gzip
import json
import time
from pathlib import Path

import pytest

import underway
from tests.executors.bench import (
    CRDS,
    IMAGE,
    TURN_LABEL,
    UNPRIVILEGED,
    VALUES,
    Bench,
    chart,
    encoded,
    packed,
)
from tests.support.crds import holds
from tests.support.waiting import until
from underway.install import chart_folder
from underway.releases.controllers import plan_hash

pytestmark = pytest.mark.lab
soak = pytest.mark.soak


@pytest.fixture(scope="module")
def installed(shared_lab):
    shared_lab.load_helm_image()
    bench = Bench(shared_lab)
    try:
        bench.apply()
        until(lambda: all(holds(bench.read("crd", name), "Established") for name in CRDS), "the CRDs")
        yield bench
    finally:
        bench.discard()


@pytest.fixture
def bench(installed, request):
    failures = request.session.testsfailed
    yield installed
    if request.session.testsfailed > failures:
        installed.diagnose()
    installed.tidy()


def verdict(bench, plan):
    status = bench.read("plan", plan).get("status", {})
    complete = next((each for each in status.get("conditions", []) if each["type"] == "Complete"), {})
    return complete.get("reason"), status.get("applying", [])


def test_a_plan_works_on_the_host_of_a_cordoned_node_and_then_returns_it(bench):
    node = bench.nodes[-1]
    script = (
        'echo "$SYSTEM_UPGRADE_NODE_NAME $SYSTEM_UPGRADE_PLAN_LATEST_VERSION" > /host/run/x; cat /host/run/x'
    )
    bench.plan("write", f"{script}; rm /host/run/x", cordon=True)
    began = time.monotonic()
    bench.admit(node, "write")
    done = bench.until_done(node, "write")
    print(f"the turn took {time.monotonic() - began:.1f} s")
    assert done["metadata"]["labels"]["plan.upgrade.cattle.io/write"] == plan_hash(
        "v1+a", "underway-executors"
    )
    assert not done["spec"].get("unschedulable")
    assert f"{node} is cordoned" in bench.plan_log("write", "cordon")
    assert bench.plan_log("write", "upgrade") == f"{node} v1-a\n"
    until(lambda: verdict(bench, "write") == ("Complete", []), "the Plan to be complete")


def test_a_chart_gets_its_values_weakest_first(bench):
    secret = {"one": "b: {z: secret}\nc: one", "two": "c: two"}
    bench.put("v1", "Secret", "tiny-values", stringData=secret)
    try:
        job = bench.helm_chart(
            "merged",
            chartContent=encoded(chart("1.0.0")),
            valuesContent="a: $(NAME)\nb: {x: open, z: open}",
            valuesSecrets=[{"name": "tiny-values", "keys": ["two", "one"]}],
        )
    finally:
        bench.system("delete", "secret", "tiny-values")
    assert holds(job, "Complete")
    assert bench.shown("merged") == ("1.0.0", {"a": "$(NAME)", "b": {"x": "open", "z": "secret"}, "c": "one"})
    assert "open" not in json.dumps(job)
    assert bench.read("helmchart", "merged")["status"]["jobName"] == "helm-install-merged"


@soak
def test_a_drain_honours_a_budget_and_may_evict_the_leader(bench):
    node = bench.get("pod", leader := bench.leader("executors"))["spec"]["nodeName"]
    bench.pod("guarded", "sleep", "inf", nodeName=node)
    budget = {"minAvailable": 1, "selector": {"matchLabels": {"app": "guarded"}}}
    bench.put("policy/v1", "PodDisruptionBudget", "guarded", bench.namespace, spec=budget)
    bench.plan("drain", "true", drain={"force": True, "timeout": "2m"})
    bench.admit(node, "drain")
    until(lambda: "disruption budget" in bench.plan_log("drain", "drain"), "the budget to refuse")
    until(lambda: not bench.get("pod", leader), "the leader to be evicted")
    assert bench.get("pod", "guarded")
    assert verdict(bench, "drain") == ("SyncJob", [node])
    (job,) = bench.plan_jobs("drain")
    bench.kubectl("delete", "pdb", "guarded")
    assert not bench.until_done(node, "drain")["spec"].get("unschedulable")
    assert not bench.get("pod", "guarded")
    assert [each["metadata"]["uid"] for each in bench.plan_jobs("drain")] == [job["metadata"]["uid"]]


@soak
def test_a_failed_node_keeps_its_turn_until_it_is_tried_again_or_withdrawn(bench):
    node = bench.nodes[-1]
    bench.plan("fail", "exit 1", cordon=True, jobActiveDeadlineSecs=8)
    bench.admit(node, "fail")
    until(lambda: verdict(bench, "fail") == ("JobFailed", [node]), "the failure")
    assert bench.get("node", node)["spec"]["unschedulable"]
    bench.system("delete", "jobs", "-l", "upgrade.cattle.io/plan=fail")
    bench.system("annotate", "plan", "fail", "again=1")
    until(lambda: bench.plan_jobs("fail"), "another Job")
    bench.kubectl("label", "node", node, f"{TURN_LABEL}=none", "--overwrite")
    until(lambda: not bench.plan_jobs("fail"), "the Job to be deleted")
    until(lambda: verdict(bench, "fail") == ("Complete", []), "the turn to end")
    assert bench.get("node", node)["spec"]["unschedulable"]


@soak
def test_charts_come_from_a_repository_and_a_registry_and_outlast_their_helm_chart(bench):
    program = Path(__file__).with_name("depot.py").read_text()
    address = bench.pod("depot", "python", "-c", program, "2.0.0", encoded(chart("2.0.0")))["status"]["podIP"]
    until(lambda: "serving" in bench.kubectl("logs", "depot").stdout, "the depot")
    bench.helm_chart(
        "far", chart="tiny", repo=f"http://{address}:8000", version="2.0.0", valuesContent="a: 1"
    )
    assert bench.shown("far") == ("2.0.0", {"a": 1})
    job = bench.helm_chart("far", chart=f"oci://{address}:8000/tiny", version="2.0.0", plainHTTP=True)
    assert {"name": "VERSION", "value": "2.0.0"} in job["spec"]["template"]["spec"]["containers"][0]["env"]
    assert (bench.history("far"), bench.shown("far")[1]) == (["superseded", "deployed"], {"a": 1})
    bench.helm_chart("far", chartContent=encoded(chart("3.0.0")), valuesContent="b: 2")
    assert bench.shown("far") == ("3.0.0", {"b": 2})
    bench.system("delete", "helmchart", "far")
    until(
        lambda: not bench.read("jobs,secrets", "-l", "helmcharts.helm.cattle.io/chart=far"),
        "its remains to go",
    )
    assert bench.history("far")[-1] == "deployed"


@soak
def test_a_private_repository_takes_a_login_and_an_authority(bench):
    program, content = Path(__file__).with_name("depot.py").read_text(), encoded(chart("2.0.0"))
    pod = bench.pod("private", "python", "-c", program, "2.0.0", content, "me:sesame")
    host = f"{pod['status']['podIP']}:8000"
    log = until(lambda: "serving" in (text := bench.kubectl("logs", "private").stdout) and text, "the depot")
    docker = json.dumps({"auths": {host: {"auth": encoded(b"me:sesame")}}})
    login = {"username": "me", "password": "sesame", ".dockerconfigjson": docker}
    bench.put("v1", "Secret", "login", stringData=login)
    common, secret = {"version": "2.0.0", "repoCA": log.partition("serving")[0]}, {"name": "login"}
    try:
        assert holds(bench.helm_chart("shut", chart="tiny", repo=f"https://{host}", **common), "Failed")
        for source in (
            {"chart": "tiny", "repo": f"https://{host}", "authSecret": secret},
            {"chart": f"oci://{host}/tiny", "authSecret": secret},
            {"chart": f"oci://{host}/tiny", "dockerRegistrySecret": secret},
        ):
            assert holds(bench.helm_chart("shut", **source, **common), "Complete"), source
    finally:
        bench.system("delete", "secret", "login")


@soak
def test_the_helm_of_a_deleted_job_ends_before_the_next_begins(bench):
    container = {"name": "c", "image": IMAGE, "command": ["true"], "securityContext": UNPRIVILEGED}
    notes = {"helm.sh/hook": "pre-install"}
    pod = {"restartPolicy": "Never", "containers": [container], "schedulingGates": [{"name": "test"}]}
    hook = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "hook", "annotations": notes},
        "spec": pod,
    }
    spec = {"chartContent": encoded(chart("1.0.0", hook)), "targetNamespace": bench.namespace}
    bench.put("helm.cattle.io/v1", "HelmChart", "slow", spec=spec)
    until(lambda: bench.get("pod", "hook"), "Helm to wait for its hook")
    bench.system("delete", "job", "helm-install-slow")
    waiting = until(lambda: holds(bench.read("helmchart", "slow"), "Failed"), "the executor to hold back")
    assert "has not ended" in waiting["message"]
    assert not bench.read("job", "helm-install-slow")
    bench.kubectl("patch", "pod", "hook", "-p", json.dumps({"spec": {"schedulingGates": None}}))
    assert holds(bench.until_next_job("slow", None), "Complete")
    assert bench.history("slow") == ["superseded", "deployed"]


@soak
def test_a_failed_release_is_never_uninstalled(bench):
    def apply(version, policy, key="good"):
        content = encoded(chart(version))
        return bench.helm_chart(
            "frail", chartContent=content, failurePolicy=policy, valuesContent=f"key: {key}"
        )

    apply("1.0.0", "abort")
    assert holds(apply("2.0.0", "abort", key="not good"), "Failed")
    until(lambda: holds(bench.read("helmchart", "frail"), "Failed"), "the status to say so")
    assert holds(apply("3.0.0", "abort"), "Failed")
    assert bench.history("frail") == ["deployed", "failed"]
    assert holds(apply("3.0.0", "reinstall"), "Complete")
    assert bench.history("frail") == ["superseded", "failed", "deployed"]


@soak
def test_an_interrupted_upgrade_is_tried_again(bench):
    bench.helm_chart("cut", chartContent=encoded(chart("1.0.0")))
    bench.helm_chart("cut", chartContent=encoded(chart("2.0.0")))
    secret = bench.get("secret", name := "sh.helm.release.v1.cut.v2")
    release = json.loads(gzip.decompress(base64.b64decode(base64.b64decode(secret["data"]["release"]))))
    release["info"]["status"] = "pending-upgrade"
    text = encoded(gzip.compress(json.dumps(release).encode()))
    change = {"metadata": {"labels": {"status": "pending-upgrade"}}, "stringData": {"release": text}}
    bench.kubectl("patch", "secret", name, "-p", json.dumps(change))
    bench.helm_chart("cut", chartContent=encoded(chart("3.0.0")), failurePolicy="abort")
    assert bench.shown("cut")[0] == "3.0.0"


@soak
def test_they_stand_down_for_the_real_controller_of_one_kind(bench):
    labels = {"app": "real"}
    pod = {"containers": [{"name": "c", "image": "rancher/system-upgrade-controller:v0.20.1"}]}
    spec = {
        "replicas": 0,
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod},
    }
    bench.put("apps/v1", "Deployment", "real", bench.namespace, spec=spec)
    try:
        bench.plan("theirs", "true")
        bench.admit(bench.nodes[-1], "theirs")
        assert holds(bench.helm_chart("still", chartContent=encoded(chart("1.0.0"))), "Complete")
        assert bench.plan_jobs("theirs") == []
    finally:
        bench.kubectl("delete", "deployment", "real")
    bench.until_done(bench.nodes[-1], "theirs")


@soak
def test_one_job_upgrades_underway_itself(bench, shared_lab):
    image = shared_lab.load_operator_image(Path(underway.__file__).parent, "next")
    content = encoded(packed(lambda archive: archive.add(chart_folder(), "underway")))
    values = VALUES | {"image": {"tag": "next"}, "topology": {"subdomains": []}}
    job = bench.helm_chart(
        "underway", chartContent=content, valuesContent=json.dumps(values), failurePolicy="abort"
    )
    assert holds(job, "Complete")
    bench.kubectl("rollout", "status", "deployment/underway-executors", "--timeout=60s")
    pods = bench.list("pods", "underway.dev/component=executors")
    assert image in {each["spec"]["containers"][0]["image"] for each in pods}
    # The new leader has then looked at both.
    later = bench.helm_chart("later", chartContent=encoded(chart("1.0.0")))
    assert later["spec"]["template"]["spec"]["initContainers"][0]["image"] == image
    assert bench.read("job", "helm-install-underway")["metadata"]["uid"] == job["metadata"]["uid"]
    assert bench.history("underway") == ["superseded", "deployed"]
