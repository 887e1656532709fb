"""Applications in a namespace of their own."""

import base64
import json

import pytest
import yaml

from tests.support.shop import Shop
from tests.support.site import NEW, Site, subdomain
from tests.support.waiting import until
from underway.install import chart_folder

pytestmark = pytest.mark.lab

URL = [{"name": "URL", "key": "uri"}]


@pytest.fixture
def shop(site):
    shop = Shop(site)
    yield shop
    print(shop.kubectl("get", "uwb,pods,secrets").stdout)
    site.kubectl("delete", "namespace", shop.namespace, "--wait=false")


@pytest.fixture
def unlisted(site):
    other = Shop(site)
    yield other
    site.kubectl("delete", "namespace", other.namespace, "--wait=false")


def as_agent(site):
    return f"--as=system:serviceaccount:{site.namespace}:underway-agent"


def may_read_secrets(site, namespace):
    asked = "kubectl", "-n", namespace, "auth", "can-i", "get", "secrets", as_agent(site)
    return site.run(*asked, check=False).returncode == 0


def refusal_of_rights(site, namespace, account="underway-agent", role=None):
    """What the API server says when the agent's account applies its RoleBinding there, as a dry run."""
    name = f"underway-bindings-{site.namespace}"
    manifest = {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "RoleBinding",
        "metadata": {"name": name, "namespace": namespace},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role or name},
        "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": site.namespace}],
    }
    command = "kubectl", "apply", "--server-side", "--force-conflicts", "--dry-run=server", as_agent(site)
    return site.run(*command, "-f", "-", stdin=json.dumps(manifest), check=False).stderr


def warnings(shop):
    events = json.loads(shop.kubectl("get", "events", "--field-selector=type=Warning", "-o", "json").stdout)
    return {each["reason"] for each in events["items"] if each["involvedObject"]["kind"] == "Binding"}


def test_only_a_listed_namespace_is_bound_and_it_loses_only_what_was_added(site, shop, unlisted):
    site.deploy(subdomain(image=NEW))
    original = shop.workload("web", env=[{"name": "MINE", "value": "1"}])
    shop.bind(workload={"name": "web"}, env=URL)
    assert f"has {shop.namespace} in its bindableFrom" in shop.until_said("NotBindable")
    assert (shop.get("secret", "store-binding"), shop.template("web")) == (None, original)
    assert f"s1 lacks {shop.namespace} in" in site.underway("why", f"binding/{shop.namespace}/store").stdout

    site.deploy(shop.allowed())
    assert "Deployment web" in shop.until_said("Bound")
    assert may_read_secrets(site, shop.namespace)
    assert not may_read_secrets(site, unlisted.namespace)
    assert refusal_of_rights(site, shop.namespace) == ""
    assert f"no rights in {unlisted.namespace}" in refusal_of_rights(site, unlisted.namespace)
    assert "only to itself" in refusal_of_rights(site, shop.namespace, account="default")
    shop.kubectl("scale", "deployment/web", "--replicas=1")
    until(
        lambda: "answer True" in shop.kubectl("logs", "deploy/web", check=False).stdout,
        "it to connect",
        every_s=0.5,
    )

    before = shop.get("secret", "store-binding"), shop.get("deployment", "web")["metadata"]["generation"]
    site.switch_over()
    shop.bind("plain")
    shop.until_said("Bound", "plain")
    assert (
        shop.get("secret", "store-binding"),
        shop.get("deployment", "web")["metadata"]["generation"],
    ) == before
    assert (
        base64.b64decode(shop.get("secret", "plain-binding")["data"]["password"]).decode()
        == site.target().password
    )

    shop.kubectl("delete", "uwb/store", "--timeout=60s")
    assert (shop.get("secret", "store-binding"), shop.template("web")) == (None, original)

    site.helm("rollback", "underway")
    site.wait()
    assert shop.get("secret", "plain-binding") is None
    shop.until_said("NotBindable", "plain")
    until(lambda: not may_read_secrets(site, shop.namespace), "the agent to give up its rights")
    assert "cannot patch" in refusal_of_rights(site, shop.namespace)
    assert warnings(shop) == {"NotBindable"}


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"workload": {}}, "exactly one of name and selector"),
        ({"workload": {"selector": {}}}, "every workload"),
        ({"workload": {"selector": {"matchExpressions": [{"key": "a", "operator": "In"}]}}}, "need values"),
        ({"env": URL}, "need a workload"),
        ({"workload": {"name": "web"}, "env": URL * 2}, "Duplicate"),
        ({"workload": {"name": "web"}, "name": "../up"}, "spec.name"),
    ],
)
def test_a_malformed_binding_is_refused(site, shop, spec, cause):
    site.deploy(subdomain(image=NEW))
    assert cause in shop.bind(check=False, **spec).stderr


@pytest.mark.soak
def test_why_gives_the_way_out_of_each_mistake(site, shop):
    site.deploy(shop.allowed())
    shop.bind()
    shop.bind("lost", subdomain={"name": "s1", "namespace": "mistyped"})
    shop.bind("other", subdomain={"name": "s2", "namespace": site.namespace})
    shop.until_said("Bound")
    shop.until_said("NotBindable", "other")
    for name, says in {
        "store": "It is not waiting for anything",
        "lost": "it names an Underway in mistyped",
        "other": "there is no sub-domain s2",
        "absent": f"has no Binding absent in namespace {shop.namespace}",
    }.items():
        outcome = site.underway("why", f"binding/{shop.namespace}/{name}", check=False)
        print(outcome.stdout, outcome.stderr)
        assert says in outcome.stdout + outcome.stderr
        assert outcome.returncode == (name == "absent")


@pytest.mark.soak
def test_a_selector_follows_the_workloads_and_one_failure_holds_up_no_other(site, shop):
    site.deploy(shop.allowed())
    ours = {"labels": {"store": "yes"}}
    shop.bind(workload={"selector": {"matchLabels": ours["labels"]}}, env=URL)
    shop.until_said("NoWorkload")
    taken = shop.workload("a", env=[{"name": "URL", "value": "mine"}], **ours)
    original = shop.workload("b", **ours)
    until(lambda: shop.is_bound("b"), "the later workload to be bound")
    assert "Deployment a: its container app already sets URL" in shop.until_said("ProjectionFailed")
    assert shop.template("a") == taken

    shop.kubectl("label", "deployment", "a", "b", "store-")
    shop.until_said("NoWorkload")
    assert (shop.template("a"), shop.template("b")) == (taken, original)

    for kind in ("StatefulSet", "CronJob"):
        shop.workload("c", kind)
        shop.bind(workload={"kind": kind, "name": "c"})
        assert f"{kind} c" in shop.until_said("Bound")
    assert (shop.is_bound("c", "StatefulSet"), shop.is_bound("c", "CronJob")) == (False, True)

    shop.kubectl("create", "secret", "generic", "second-binding", "--from-literal=a=b")
    shop.bind("second")
    assert "is not this Binding's" in shop.until_said("SecretFailed", "second")
    shop.kubectl("delete", "uwb/second", "--timeout=60s")
    assert list(shop.get("secret", "second-binding")["data"]) == ["a"]


@pytest.mark.soak
def test_the_rights_come_and_go_with_a_namespace(site, shop, unlisted):
    shop.kubectl("delete", "namespace", shop.namespace)
    site.deploy(shop.allowed())
    site.kubectl("create", "namespace", shop.namespace)
    assert not may_read_secrets(site, shop.namespace)
    shop.workload("web")
    shop.bind(workload={"name": "web"})
    shop.until_said("Bound")

    shop.kubectl("delete", "rolebindings", "--all")
    until(lambda: may_read_secrets(site, shop.namespace), "the RoleBinding to be put back")
    assert warnings(shop) == set()
    shop.kubectl("delete", "namespace", shop.namespace, "--timeout=60s")
    site.kubectl("create", "namespace", shop.namespace)

    own = {"driver": site.driver.NAME, "image": site.driver.IMAGES[NEW], "engines": 1}
    manifest = {"apiVersion": "underway.dev/v1alpha1", "kind": "Subdomain", "metadata": {"name": "team"}}
    manifest["spec"] = own | {"bindableFrom": [unlisted.namespace]}
    site.kubectl("apply", "-f", "-", stdin=json.dumps(manifest))
    unlisted.bind(subdomain={"name": "team", "namespace": site.namespace})
    assert "add that namespace to bindings.namespaces" in unlisted.until_said("SecretFailed")
    assert "finalizers" not in unlisted.get("uwb", "store")["metadata"]
    site.deploy(shop.allowed(), values={"bindings": {"namespaces": [unlisted.namespace]}})
    unlisted.until_said("Bound")
    site.kubectl("delete", "subdomain", "team", "--timeout=90s")
    until(lambda: not may_read_secrets(site, unlisted.namespace), "the agent to give up its rights")


@pytest.mark.soak
def test_a_member_without_a_list_has_rights_wherever_no_underway_is(site, shop):
    site.deploy(subdomain(image=NEW))
    member = Site(site.lab)
    values = "member.name=east,member.hub=hub.test:1,member.bindings=true"
    shown = "--show-only=templates/agent.yaml", "--show-only=templates/bindings.yaml"
    rendered = member.helm("template", "underway", chart_folder(), f"--set={values}", *shown).stdout
    rights = [each for each in yaml.safe_load_all(rendered) if each and each["kind"] != "Deployment"]
    system = f"kube-{member.namespace}"
    try:
        member.kubectl("apply", "-f", "-", stdin=yaml.safe_dump_all(rights))
        member.kubectl("create", "namespace", system)
        until(lambda: "no rights in" in refusal_of_rights(member, system), "the policy to be in force")
        assert "no rights in" in refusal_of_rights(member, site.namespace)
        assert refusal_of_rights(member, shop.namespace) == ""
        assert "not currently held" in refusal_of_rights(member, shop.namespace, role="view")
    finally:
        member.kubectl("delete", "--ignore-not-found", "-f", "-", stdin=yaml.safe_dump_all(rights))
        member.kubectl("delete", "namespace", system, member.namespace, "--wait=false", "--ignore-not-found")


@pytest.mark.soak
def test_a_silence_withdraws_nothing_and_an_uninstall_lets_go(lab):
    site = Site(lab)
    shop = Shop(site)
    try:
        site.deploy(shop.allowed())
        original = shop.workload("web")
        for name in ("store", "second"):
            shop.bind(name, workload={"name": "web"})
            shop.until_said("Bound", name)
        site.kubectl("scale", "deployment/underway-masters", "--replicas=0")
        site.kubectl("delete", "pods", "-l", "underway.dev/component in (agent,masters)")
        shop.kubectl("delete", "uwb/second", "--timeout=60s")
        shop.bind(workload={"name": "web"}, env=URL)
        shop.until_said("NoWord")
        assert shop.is_bound("web")
        assert shop.get("secret", "store-binding")

        site.kubectl("scale", "deployment/underway-masters", "--replicas=2")
        shop.until_said("Bound")
        site.helm("uninstall", "underway")
        assert (shop.get("secret", "store-binding"), shop.template("web")) == (None, original)
        assert [name for name in site.names("clusterroles") if site.namespace in name] == []
        assert shop.kubectl("get", "rolebindings", "-o", "name").stdout == ""
        shop.kubectl("delete", "namespace", shop.namespace, "--timeout=60s")
    except BaseException:
        site.diagnose()
        raise
    finally:
        site.discard()
