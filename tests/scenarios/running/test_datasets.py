"""Loading reference data. A sub-domain of its own keeps the data from the other scenarios."""

import contextlib
import json
import re
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

import pytest

from tests.core.oci.server import layer, serving
from tests.datasets.operator.stage import (
    LARGE,
    config_map,
    csv,
    dataset,
    erase,
    in_mid_load,
    published,
    read,
    reader,
    whole,
)
from tests.support.checkout import ROOT
from tests.support.site import NEW, OLD, Site, subdomain
from tests.support.waiting import until
from underway import __version__

pytestmark = pytest.mark.lab

S = "s2"
GATEWAY = "10.77.1.1"
OWN_LOADER = """
import os, psycopg, valkey
told = {name[9:].lower(): value for name, value in os.environ.items() if name.startswith("UNDERWAY_")}
if told["version"] == "bad":
    open("/dev/termination-log", "w").write("the feed is empty")
    raise SystemExit(65)
where = dict(host=told["host"], port=int(told["port"]), password=told["password"])
row = told["dataset"], told["version"] + " $(UNDERWAY_PASSWORD)"
if told["driver"] == "valkey":
    valkey.Valkey(username=told["username"], **where).set(*row)
else:
    with psycopg.connect(user=told["username"], dbname=told["database"], **where) as connection:
        connection.execute("CREATE TABLE IF NOT EXISTS entries (key text PRIMARY KEY, value text)")
        connection.execute("INSERT INTO entries VALUES (%s, %s) ON CONFLICT DO NOTHING", row)
"""
OWN = {"loader": f"underway:{__version__}", "command": ["python", "-c", OWN_LOADER]}


def with_data(image=OLD, **datasets):
    return subdomain(S, image, datasets=datasets, spare="never")


def change_topology(site, **datasets):
    """As Helm would, but without its hook, which takes seconds."""
    topology = site.get("topology", "underway")
    topology["spec"]["subdomains"][0]["datasets"] = datasets
    topology["metadata"] = {key: topology["metadata"][key] for key in ("name", "labels", "annotations")}
    del topology["status"]
    site.kubectl("apply", "--server-side", "--field-manager=helm", "-f", "-", stdin=json.dumps(topology))


def shown(site):
    (found,) = (each for each in site.ask("status")["subdomains"] if each["name"] == S)
    return {each["name"]: each for each in found["datasets"]}


def state(site, name="pricing"):
    status = (site.get("subdomain", S) or {}).get("status", {})
    return next((each for each in status.get("datasets", ()) if each["name"] == name), {})


def until_said(site, words, name="pricing", timeout_s=60):
    def said():
        return re.search(words, (found := state(site, name)).get("message", "")) and found

    return until(said, f"{name} to say {words!r}", timeout_s, every_s=0.2)


def events(site, reason):
    found = site.list("events", "app.kubernetes.io/managed-by=underway")
    return [(each["reportingComponent"], each["message"]) for each in found if each["reason"] == reason]


def loaders(site):
    return sorted(job["metadata"]["name"] for job in site.list("jobs", "underway.dev/component=loader"))


def test_an_install_is_ready_once_each_kind_of_source_is_loaded(site):
    config_map(site, "from-excel", "Gebühren\r\n\r\nID;Rate\r\n0;7\r\n1;7\r\n".encode("utf-16"))
    with serving(GATEWAY) as registry:
        registry.login = "bearer"
        registry.push(layer({"data/tax.csv": csv(9).encode(), "README": b""}))
        secret = f"--from-literal=.dockerconfigjson={registry.docker_config()}"
        site.kubectl("create", "secret", "generic", "pull", "--type=kubernetes.io/dockerconfigjson", secret)
        tax = dataset(9, {"image": registry.image(), "pullSecret": "pull", "plainHttp": True})
        site.deploy(with_data(pricing=dataset(7, {"configMap": "from-excel"}), tax=tax, feed=dataset(5, OWN)))
    client, active = site.client(S), site.pair(S)[0]
    assert (read(site, client), read(site, client, "tax")) == (whole(7, 2), whole(9))
    assert client.get("feed") == "5 $(UNDERWAY_PASSWORD)"
    assert loaders(site) == [f"{name}-loader-{active}" for name in ("feed", "pricing", "tax")]
    assert ("tax-operator", f"tax: version 9 is in {active}") in events(site, "Loaded")
    found = shown(site)
    assert {name: (each["state"], each["version"], each["rows"]) for name, each in found.items()} == {
        "feed": ("Loaded", "5", None),
        "pricing": ("Loaded", "7", 2),
        "tax": ("Loaded", "9", 10),
    }
    assert found["pricing"]["checksum"] in site.kubectl("logs", f"job/pricing-loader-{active}").stdout


@pytest.mark.soak
def test_bad_data_leaves_the_old_in_place_and_holds_up_nothing_else(site):
    good = published(site, "pricing", 1)
    site.deploy(with_data(pricing=good))
    client = site.client(S)

    site.apply(with_data(pricing=dataset(2, {"configMap": "bad"}), tax=published(site, "tax", 8)))
    until_said(site, "there is no ConfigMap bad")
    config_map(site, "bad", csv(2) + "10,2x\n")
    until_said(site, r"line 12, column 2")
    waiting = site.until_waiting("DatasetFailed", S)
    assert "line 12, column 2" in waiting["message"]
    assert waiting["next"] == f"underway retry {S}/pricing"
    until(lambda: any("line 12" in message for _, message in events(site, "LoadFailed")), "the Event")
    until_said(site, "version 8 is in", "tax")
    assert read(site, client) == whole(1)

    config_map(site, "pricing-1", csv(3))
    site.helm("rollback", "underway")
    assert until_said(site, "with other content")["loaded"]["version"] == "1"
    assert site.condition("subdomain", S, "Ready")["status"] == "False"
    config_map(site, "pricing-1", csv(1))
    site.wait()
    assert read(site, client) == whole(1)
    assert read(site, client, "tax") == whole(8), "removing a dataset destroys nothing"
    assert not [name for name in loaders(site) if name.startswith("tax")]


@pytest.mark.soak
def test_a_reader_sees_no_mixture_during_twenty_loads(site):
    """Every other one meets a switchover: in turn in mid-load, and wherever it happens to be."""
    versions = range(100, 120)
    site.apply(with_data(pricing=published(site, "pricing", 1)))
    site.wait()
    with reader(site, S) as seen:
        for turn, version in enumerate(versions):
            change_topology(site, pricing=published(site, "pricing", version, LARGE - turn))
            if turn % 4 == 0:
                with in_mid_load(site, S, version):
                    site.switch_over(S)
            elif turn % 2 == 0:
                site.switch_over(S)
            site.wait()
            assert read(site, site.client(S)) == whole(version, LARGE - turn)
    assert seen == [whole(1), *(whole(version, LARGE - turn) for turn, version in enumerate(versions))]


@pytest.mark.soak
def test_software_and_data_go_forward_and_back_in_order(site):
    first = with_data(pricing=published(site, "pricing", 1))
    site.deploy(first)
    needed = site.driver.IMAGES[NEW].rpartition(":")[2]
    second = published(site, "pricing", 23, LARGE, minEngineVersion=needed)
    assert "is earlier" in site.apply(with_data(pricing=second), check=False).stderr

    def versions():
        return {site.direct(engine).version() for engine in site.pair(S)}

    with reader(site, S) as seen:
        site.apply(with_data(NEW, pricing=second))
        until_said(site, "does not run yet")
        with in_mid_load(site, S, 23):
            until(lambda: not site.record(S).get("permit"), "the upgrade to end")
            assert versions() == {needed}
            site.switch_over(S)
            site.kill_leader("masters")
        site.wait()
        assert read(site, site.client(S)) == whole(23, LARGE)

        # The data cannot go back while its ConfigMap is missing, so the engines must not either.
        site.kubectl("delete", "configmap", "pricing-1")
        told = site.story()
        site.helm("rollback", "underway")
        assert "the engines wait for it" in site.until_waiting("DatasetFailed", S)["message"]
        assert versions() == {needed}
        config_map(site, "pricing-1", csv(1))
        site.wait()
    assert seen == [whole(1), whole(23, LARGE), whole(1)]
    assert needed not in versions()
    story = told()
    assert story.index((S, "Loaded")) < story.index((S, "PermitRequested"))


@pytest.mark.soak
def test_a_loader_of_ones_own_that_fails_is_heard(site):
    site.apply(with_data(feed=dataset("bad", OWN), other=dataset(1, {"loader": "absent:1"})))
    assert until_said(site, "the feed is empty", "feed")["state"] == "Failed"
    until_said(site, "its loader cannot start", "other")
    site.deploy(with_data(feed=dataset(6, OWN)))
    site.apply(with_data(feed=dataset(6, OWN | {"command": ["true"]})))
    until_said(site, "by another loader", "feed")


@pytest.mark.soak
def test_a_retry_ends_a_long_backoff_and_wait_names_the_cause(site):
    with serving(GATEWAY) as registry:
        site.apply(with_data(tax=dataset(10, {"image": registry.image(), "plainHttp": True})))
        until_said(site, "no such image", "tax")
        assert re.search(
            "stalled: .*tax-operator: .*no such image", site.underway("wait", check=False).stderr
        )
        failure = until_said(site, r"attempt 5; the next is at", "tax", 120)["failure"]
        assert f"the next is at {failure['nextAttempt']}" in site.underway("status").stdout
        registry.push(layer({"tax.csv": csv(10).encode()}))
        assert site.ask("retry", f"{S}/tax") == {"restarting": [f"{S}/tax"]}
        site.wait()
    assert site.condition("subdomain", S, "Ready")["lastTransitionTime"] < failure["nextAttempt"]
    assert "it has tax" in site.underway("retry", f"{S}/tux", check=False).stderr


@pytest.mark.soak
def test_a_load_outlasts_a_crash_and_the_agent_and_a_stale_loader_never_lands(site):
    site.deploy(with_data(pricing=published(site, "pricing", 1)))
    with reader(site, S) as seen:
        site.apply(with_data(pricing=published(site, "pricing", 30, LARGE)))
        with in_mid_load(site, S, 30):
            site.fault("kill", site.pair(S)[0])
        until_said(site, "version 30 is in")
        site.wait()

        site.apply(with_data(pricing=published(site, "pricing", 31, LARGE)))
        with in_mid_load(site, S, 31):
            site.kill_leader("agent")
        site.wait()

        site.apply(with_data(pricing=published(site, "pricing", 32, LARGE)))
        with in_mid_load(site, S, 32):
            site.apply(with_data(pricing=published(site, "pricing", 33)))
            until_said(site, "waiting for an earlier")
        site.wait()
    assert seen == [whole(1), whole(30, LARGE), whole(31, LARGE), whole(33)]

    # As when a failover has lost it: the next active does not have it.
    erase(site, site.client(S), "pricing")
    site.switch_over(S)
    site.wait()
    assert read(site, site.client(S)) == whole(33)


@pytest.mark.soak
def test_a_loader_on_a_silent_node_is_outwaited(site):
    site.deploy(with_data(pricing=published(site, "pricing", 1)))
    with reader(site, S) as seen:
        site.apply(with_data(pricing=published(site, "pricing", 34, LARGE, timeoutSeconds=60)))
        with contextlib.ExitStack() as faults:
            with in_mid_load(site, S, 34):
                (pod,) = site.list("pods", "underway.dev/dataset=pricing")
                faults.enter_context(site.faulty("freeze", pod["spec"]["nodeName"]))
            # Not through Helm, whose hook could land on that node.
            change_topology(site, pricing=published(site, "pricing", 35))
            until_said(site, "is on a silent node")
            until_said(site, "version 35 is in", timeout_s=180)
        until(lambda: pod["metadata"]["name"] not in site.names("pods"), "the old loader to end", 120)
        site.until_well(S)
    assert seen == [whole(1), whole(35)]


@pytest.mark.soak
def test_changed_table_settings_under_one_version_do_not_pass(site):
    good = published(site, "pricing", 1)
    site.deploy(with_data(pricing=good))
    site.apply(with_data(pricing=good | {"columns": {}}))
    until_said(site, "with other content")
    config_map(site, "twice", csv(40) + "3,40\n")
    site.apply(with_data(pricing=dataset(40, {"configMap": "twice"})))
    until_said(site, "line 12.*line 5|line 5.*line 12")
    assert read(site, site.client(S)) == whole(1)
    site.switch_over(S)


def post(address, path, body):
    """None until the Service has its endpoints."""
    with contextlib.suppress(OSError), contextlib.closing(HTTPConnection(address, timeout=5)) as connection:
        connection.request("POST", path, body)
        return json.load(connection.getresponse())


@pytest.mark.soak
@pytest.mark.only_on("valkey")
def test_the_charging_example_does_as_its_readme_says_and_uninstalls(lab, monkeypatch):
    monkeypatch.chdir(ROOT)
    site, readme = Site(lab), Path("examples/charging/README.md").read_text().partition("\n## ")[0]
    try:
        for program, words in re.findall(r"^(kubectl|helm|underway(?= wait)) (.*)", readme, re.MULTILINE):
            getattr(site, program)(*words.split())
        address = site.get("service", "charging")["spec"]["clusterIP"]
        for request in re.findall(r"curl \$url(\S+) -d '(.*)'", readme):
            receipt = until(partial(post, address, *request), "an answer")
        assert receipt == json.loads(re.search(r"```json\n(.*?)```", readme, re.DOTALL)[1])
        assert loaders(site)
        site.helm("uninstall", "underway")
        until(lambda: not site.list("jobs,pods", "underway.dev/component=loader"), "the loaders to go")
    except BaseException:
        site.diagnose()
        raise
    finally:
        site.discard()
