"""Rollouts that meet trouble. These use Helm 3; the other scenarios use Helm 4."""

import os
import signal

import pytest

from tests.support.site import NEW, OLD, subdomain
from tests.support.waiting import until

pytestmark = pytest.mark.lab
HELM = "3.19.0"


def images(site, name="s1"):
    pods = [pod for engine, pod in site.engine_pods().items() if engine.startswith(name)]
    stock = {image: age for age, image in site.driver.IMAGES.items()}
    return {stock.get(pod["spec"]["containers"][0]["image"]) for pod in pods}


@pytest.mark.soak
def test_an_upgrade_finishes_though_both_leaders_are_killed(site):
    site.deploy(subdomain(image=OLD))
    active, standby = site.pair()
    with site.losing_nothing():
        site.apply(subdomain(image=NEW))
        for component, engine in (("masters", standby), ("agent", active)):
            pod = site.leader(component)
            process = site.process_of(pod)
            wanted = {"engine": engine, "stage": "Granted"}
            until(lambda wanted=wanted: site.record().get("permit") == wanted, f"{engine} to get the permit")
            os.kill(process, signal.SIGKILL)
            site.kubectl("delete", "pod", pod, "--wait=false")
        site.wait()
    assert images(site) == {NEW}
    assert site.pair() == (standby, active)


@pytest.mark.soak
@pytest.mark.parametrize("flaw", ["absent", "crashing"])
def test_a_standby_that_does_not_return_stops_the_rollout_and_a_rollback_overrides_it(site, flaw, tmp_path):
    broken = f"{site.driver.IMAGES[NEW]}-{flaw}"
    if flaw == "crashing":
        (tmp_path / "README").write_text("This image has a shell, and no engine.")
        site.lab.load_files_image(tmp_path, broken, on_operator=True)
    site.deploy(subdomain(image=NEW))
    (active, standby), uids = site.pair(), site.pod_uids()
    with site.losing_nothing():
        site.apply(subdomain(image=broken, spare="never"))
        cause = "ImagePull" if flaw == "absent" else "times in a row"
        until(
            lambda: cause in site.status().get("waiting", {}).get("message", ""), "status to name the cause"
        )
        assert site.condition("subdomain", "s1", "Protected")["status"] == "False"
        assert site.underway("wait", "--timeout", "1", check=False).returncode == 1
        site.helm("rollback", "underway")
        site.wait()
    assert site.pair() == (active, standby)
    assert site.pod_uids()[active] == uids[active]
    assert images(site) == {NEW}


@pytest.mark.soak
def test_a_failing_subdomain_holds_up_no_other(site):
    site.deploy(subdomain(image=NEW))
    site.kubectl("create", "service", "clusterip", "taken", "--tcp=80")
    absent = f"{site.driver.IMAGES[NEW]}-absent"
    site.apply(subdomain("broken", absent), subdomain(image=OLD), subdomain("taken"))
    until(lambda: images(site) == {OLD}, "s1's rollout", timeout_s=120, every_s=0.5)
    site.kubectl("wait", "subdomain/s1", "--for=condition=Ready", "--timeout=60s")
    assert "Service taken already exists" in site.status("taken")["waiting"]["message"]
    assert site.get("topology", "underway")["status"]["ready"] == "1/3"

    site.deploy(subdomain(image=OLD))
    assert site.names("subdomains") == ["s1"]
    assert site.get("service", "taken")["spec"]["ports"][0]["port"] == 80


@pytest.mark.soak
def test_a_volume_that_cannot_grow_is_reported_and_stops_nothing(site):
    expansion = 'patch storageclass/local -p {{"allowVolumeExpansion":{}}}'
    site.kubectl(*expansion.format("false").split())
    try:
        site.deploy(subdomain(image=OLD), subdomain("small", engines=1))
        site.deploy(subdomain(image=OLD), subdomain("small", engines=1, storage={"size": "2Gi"}))
        until(
            lambda: "cannot grow" in site.condition("subdomain", "small", "Healthy")["message"], "the report"
        )
        assert site.client("small").set("k", "v")
    finally:
        site.kubectl(*expansion.format("true").split())


@pytest.mark.soak
def test_ready_never_describes_the_previous_spec(site):
    site.deploy(subdomain(image=OLD))
    agents = [
        site.process_of(pod["metadata"]["name"]) for pod in site.list("pods", "underway.dev/component=agent")
    ]
    try:
        for agent in agents:
            os.kill(agent, signal.SIGSTOP)
        site.apply(subdomain(image=NEW))
        assert site.kubectl(
            "wait", "topology/underway", "--for=condition=Ready", "--timeout=2s", check=False
        ).returncode
        assert site.underway("wait", "--timeout", "1", check=False).returncode == 1
        site.until_waiting("AgentSilent")
        assert site.condition("subdomain", "s1", "Available")["status"] == "Unknown"
    finally:
        for agent in agents:
            os.kill(agent, signal.SIGCONT)
    site.kubectl("wait", "topology/underway", "--for=condition=Ready", "--timeout=120s")
    assert images(site) == {NEW}


@pytest.mark.only_on("valkey")
@pytest.mark.soak
def test_the_active_is_untouched_while_the_standby_is_in_a_sync_loop(site):
    config = {
        "repl-backlog-size": 16384,
        "client-output-buffer-limit": "replica 48kb 48kb 0",
        "rdb-key-save-delay": 2000,
    }
    site.deploy(subdomain("loop", OLD, config=config))
    client = site.client("loop")
    for batch in range(8):
        client.mset({f"key{batch}-{number}": "value" for number in range(200)})
        client.wait(1, 5000)
    site.wait()
    (active, standby), uids = site.pair("loop"), site.pod_uids()
    with site.losing_nothing("loop") as drill:
        site.apply(subdomain("loop", NEW, config=config, spare="never"))
        assert standby in site.until_waiting("SyncLoop", "loop")["message"]
        assert site.pod_uids()[active] == uids[active]
        assert site.record("loop")["epoch"] == 1
        assert site.engine_pods()[standby]["status"]["containerStatuses"][0]["restartCount"] == 0
        drill.stop_writing()
        until(lambda: images(site, "loop") == {NEW}, "the rollout to go on", timeout_s=120, every_s=0.5)
        site.wait()
    assert site.client("loop").dbsize() == 1600
