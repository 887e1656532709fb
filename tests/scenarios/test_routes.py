"""The ingress, with the real HAProxy and real pods. The site has it alone at first, and a topology later."""

import contextlib
import itertools
import json
import re
import shutil
import sys

import pytest
import yaml

from tests.support.site import NEW, Site, subdomain
from tests.support.storefront import (
    PODS,
    PORTS,
    Ingress,
    Storefront,
    apply,
    fetch,
    load,
    manifest,
    self_signed,
    tls_secret,
)
from tests.support.waiting import until
from underway.install import chart_folder

pytestmark = pytest.mark.lab

CRD = "customresourcedefinition/routes.route.openshift.io"
EDITORS = "clusterrole/underway-ingress:edit-routes"
RELOADS, WORKERS = "underway_ingress_reloads_total", "underway_ingress_haproxy_processes"
UPSTREAM_CRD = chart_folder().parents[1] / "shared/contracts/data/routes.crd.yaml"
TEMPLATE = """{{ define "conf/haproxy.config" }}
defaults
  mode http
  timeout connect 5s
  timeout client 30s
  timeout server 30s
frontend public
  bind :{{ env "ROUTER_SERVICE_HTTP_PORT" "80" }}
  http-request return status 200 content-type text/plain string EDITION if { hdr(host) edition }
{{- range $key, $route := .State }}
  use_backend {{ $key }} if { hdr(host) {{ $route.Host }} }
{{- end }}
{{- range $key, $route := .State }}
backend {{ $key }}
  {{- range $service, $weight := $route.ServiceUnitNames }}
    {{- range endpointsForAlias $route (index $.ServiceUnits $service) }}
  server {{ .IdHash }} {{ .IP }}:{{ .Port }} weight {{ $weight }}
    {{- end }}
  {{- end }}
{{- end }}
{{ end }}
"""
OLD_TEMPLATE = """{{ define "/var/lib/haproxy/conf/haproxy.config" }}
{{ range $id, $unit := .State }}
  {{ range $key, $route := $unit.ServiceAliasConfigs }}
backend be_http_{{ $key }}
  {{ end }}
{{ end }}
{{ end }}
"""


@pytest.fixture
def front(site, request):
    with storefront(site, request) as made:
        yield made


@contextlib.contextmanager
def storefront(site, request):
    made, failures = Storefront(site), request.session.testsfailed
    try:
        yield made
    finally:
        if request.session.testsfailed > failures or sys.exception():
            print(
                site.kubectl("logs", "-l", "underway.dev/component=ingress", "--prefix", "--tail=60").stdout
            )
        made.discard()


@pytest.fixture
def fresh(lab):
    """A site of its own, in a cluster that knows no Routes."""
    site = Site(lab, helm="3.19.0")
    site.kubectl("delete", CRD, "--ignore-not-found")
    yield site
    site.discard()
    site.kubectl("delete", CRD, EDITORS, "--ignore-not-found")


def alone(site, front, **settings):
    site.deploy(values={"routes": {"alone": True} | settings})
    front.open()
    return Ingress(site)


def beside_a_topology(site, front, **settings):
    site.deploy(subdomain(image=NEW), values={"routes": {"enabled": True} | settings})
    front.open()
    return Ingress(site)


def edge(pair):
    return {"termination": "edge", "certificate": pair.certificate, "key": pair.key}


def mismatched(host):
    return edge(self_signed(host)._replace(key=self_signed(host).key))


def unequal_services(front):
    """`one` has one endpoint, and `seven` has seven with two ports each."""
    seven = (
        front.slice(f"seven-{n}", "seven", "canary", http=PORTS[n], admin=PORTS[10 + n]) for n in range(7)
    )
    return front.slice("one", "one", "stable", http=PORTS[0]), *seven


def canary_share(ingress, host, connections):
    answers = ingress.answers(host, connections)
    assert set(answers) == {f"stable:{PORTS[0]}", *(f"canary:{port}" for port in PORTS[:7])}
    share = 1 - answers[f"stable:{PORTS[0]}"] / connections
    print(f"{share:.2%} of {connections:,} connections went to the canary")
    return share


def until_settled(site, front, name, weights):
    """Every replica has heard of these weights and counts of endpoints, and has acted."""
    ingress = Ingress(site)
    until(lambda: all(each == weights for each in ingress.weights(front.host(name))), "the new weights")
    site.wait()


def give_template(site, text):
    apply(site, manifest("v1", "ConfigMap", "mine", data={"haproxy-config.template": text}))


@pytest.mark.soak
def test_the_crd_comes_only_where_there_is_none_and_never_goes(fresh):
    values = {"routes": {"alone": True, "replicas": 1}}
    for _ in range(2):
        fresh.apply(values=values)
        assert "kind: CustomResourceDefinition" in fresh.helm("get", "manifest", "underway").stdout
    uid = fresh.kubectl("get", CRD, "-o", "jsonpath={.metadata.uid}").stdout
    other = Site(fresh.lab)
    try:
        other.apply(values=values)
        assert "kind: CustomResourceDefinition" not in other.helm("get", "manifest", "underway").stdout
        other.helm("uninstall", "underway")
    finally:
        other.discard()
    fresh.helm("uninstall", "underway")
    fresh.deploy(values=values)
    assert "kind: CustomResourceDefinition" in fresh.helm("get", "manifest", "underway").stdout
    assert fresh.kubectl("get", CRD, "-o", "jsonpath={.metadata.uid}").stdout == uid
    fresh.helm("uninstall", "underway")


@pytest.mark.soak
@pytest.mark.skipif(not UPSTREAM_CRD.exists(), reason="there is no copy of OpenShift's CRD")
def test_it_works_on_openshifts_own_crd(fresh, request):
    fresh.kubectl("create", "-f", UPSTREAM_CRD)
    fresh.kubectl("wait", "--for=condition=Established", CRD)
    generation = fresh.kubectl("get", CRD, "-o", "jsonpath={.metadata.generation}").stdout
    with storefront(fresh, request) as front:
        ingress = alone(fresh, front, replicas=1)
        apply(front, front.route("good"), front.route("bad", tls=mismatched(front.host("bad"))))
        ingress.until_answer(front.host("good"), "stable")
        front.until_said("good", "True")
        front.until_said("bad", "False", "ExtendedValidationFailed")
        assert ingress.metric("underway_ingress_status_writes_total") == [2]
    assert fresh.kubectl("get", CRD, "-o", "jsonpath={.metadata.generation}").stdout == generation


def test_alone_it_serves_each_termination_splits_by_weight_and_rejects_a_bad_route(site, front):
    ingress = alone(site, front)
    assert site.names("deployments") == ["underway-ingress"]
    own, pods = self_signed(front.host("edge"), front.host("again")), front.pods_pair
    again = edge(own) | {"termination": "reencrypt", "destinationCACertificate": pods.certificate}
    unknown = {"annotations": {"haproxy.router.openshift.io/no-such-thing": "1"}}
    apply(
        front,
        *unequal_services(front),
        front.route("bad", tls=mismatched(front.host("bad"))),
        front.route("edge", tls=edge(own)),
        front.route("again", port="https", tls=again),
        front.route("through", port="https", tls={"termination": "passthrough"}),
        front.route("split", {"one": 90, "seven": 10}, metadata=unknown),
    )
    ingress.until_answer(front.host("edge"), "stable:9000", own)
    ingress.until_answer(front.host("again"), "stable:9443", own)
    ingress.until_answer(front.host("through"), "stable:9443", pods)
    until_settled(site, front, "split", {"one": (90, 1), "seven": (10, 7)})
    assert canary_share(ingress, front.host("split"), 2000) == pytest.approx(0.1, abs=0.02)

    front.until_said("edge", "True")
    front.until_said("bad", "False", "ExtendedValidationFailed")
    until(lambda: "no-such-thing" in str(front.events("split")), "an Event that names the annotation")
    shown = site.underway("status").stdout
    split = r"/split .*\n.* one 90\.\d% \(weight 90, 1 endpoint\)\n.* seven 9\.\d% \(weight 10, 7 "
    assert re.search(split, shown)
    assert f"! {front.namespace}/bad: ExtendedValidationFailed" in shown
    assert "PRIVATE KEY" not in shown

    def may(role, *what):
        return front.kubectl("auth", "can-i", *what, f"--as={role}", check=False).stdout.strip() == "yes"

    for role in "edit", "view":
        front.kubectl("create", "rolebinding", role, f"--clusterrole={role}", f"--user={role}")
    until(lambda: may("edit", "create", "routes") and may("view", "get", "pods"), "the roles to hold")
    assert not may("edit", "patch", "routes", "--subresource=status")
    assert not may("view", "get", "routes")


@pytest.mark.soak
def test_ten_thousand_connections_split_as_asked_and_none_goes_to_weight_zero(site, front):
    ingress, host = alone(site, front), front.host("split")
    apply(front, *unequal_services(front), front.route("split", {"one": 90, "seven": 10}))
    until_settled(site, front, "split", {"one": (90, 1), "seven": (10, 7)})
    assert canary_share(ingress, host, 10_000) == pytest.approx(0.1, abs=0.02)
    apply(front, front.route("split", {"one": 90, "seven": 0}))
    until_settled(site, front, "split", {"one": (90, 1), "seven": (0, 7)})
    assert ingress.answers(host, 1000) == {"stable:9000": 1000}
    (route,) = (each for each in site.ask("status")["ingress"]["routes"] if each["host"] == host)
    assert [each["share"] for each in route["services"]] == [1, 0]


@pytest.mark.soak
def test_status_marks_a_route_that_waits_for_a_reload(site, front):
    ingress = alone(site, front, replicas=1, env={"RELOAD_INTERVAL": "10m"})
    slow = {"annotations": {"haproxy.router.openshift.io/timeout": "77s"}}
    apply(front, front.route("slow", metadata=slow), front.route("quick"))
    ingress.until_answer(front.host("quick"), "stable")
    routes = site.ask("status")["ingress"]["routes"]
    pending = {each["name"]: each["pending"] for each in routes if each["namespace"] == front.namespace}
    assert pending == {"quick": False, "slow": True}
    assert re.search(r"/slow .* pending a reload, then stable 100", site.underway("status").stdout)


@pytest.mark.soak
def test_it_keeps_to_its_own_entry_and_is_quiet_at_rest(site, front):
    alone(site, front, env={"ROUTE_LABELS": "shard!=other"})
    apply(front, front.route("web"))
    front.until_said("web", "True")
    theirs = {"routerName": "theirs", "host": "x", "conditions": [{"type": "Admitted", "status": "False"}]}
    only_theirs = json.dumps({"status": {"ingress": [theirs]}})
    front.kubectl("patch", "route", "web", "--subresource=status", "--type=merge", "-p", only_theirs)
    front.until_said("web", "True")
    at_rest = front.get("route", "web")
    assert at_rest["status"]["ingress"][0] == theirs

    site.kubectl("delete", "pod", site.leader("ingress"))
    site.wait()
    ingress = Ingress(site)
    apply(front, front.route("later"))
    front.until_said("later", "True")
    assert front.get("route", "web") == at_rest
    assert sum(ingress.metric("underway_ingress_status_writes_total")) == 1

    front.kubectl("label", "route", "web", "shard=other")
    until(lambda: front.get("route", "web")["status"]["ingress"] == [theirs], "its entry to go")
    ingress.until_answer(front.host("web"), None)


@pytest.mark.soak
def test_an_external_certificate_is_followed_while_it_is_granted(site, front):
    ingress, host = alone(site, front), front.host("web")
    first, second = self_signed(host), self_signed(host)
    tls = {"termination": "edge", "externalCertificate": {"name": "web"}}
    apply(front, tls_secret("web", first), front.route("web", tls=tls))
    assert "may not read it" in front.until_said("web", "False")["message"]
    front.kubectl("create", "role", "web", "--verb=get", "--resource=secrets", "--resource-name=web")
    front.kubectl(
        "create", "rolebinding", "web", "--role=web", f"--serviceaccount={site.namespace}:underway-ingress"
    )
    ingress.until_answer(host, "stable", first)
    apply(front, tls_secret("web", second))
    ingress.until_answer(host, "stable", second)
    front.kubectl("delete", "rolebinding", "web")
    front.until_said("web", "False", "ExternalCertificateValidationFailed")
    ingress.until_answer(host, None, second)


@pytest.mark.soak
def test_the_default_certificate_and_destination_ca_are_followed(site, front):
    host, hosts = front.host("web"), f"*.{front.namespace}.test"
    first, second = self_signed(hosts), self_signed(hosts)

    def give(pair, authority):
        authority = manifest("v1", "ConfigMap", "authority", data={"ca.crt": authority.certificate})
        apply(site, tls_secret("default", pair), authority)
        # A change of the pod has the kubelet refresh its volumes at once.
        mark = f"given={next(marks)}"
        site.kubectl("annotate", "pods", "--all", "--overwrite", mark, check=False)

    marks = itertools.count()
    give(first, self_signed("stranger"))
    ingress = alone(site, front, defaultCertificate="default", destinationCA={"configMap": "authority"})
    again = front.route("again", port="https", tls={"termination": "reencrypt"})
    apply(front, again, front.route("web", tls={"termination": "edge"}))
    ingress.until_answer(host, "stable", first)
    site.wait()
    assert fetch(ingress.service, front.host("again"), first) is None

    give(second, front.pods_pair)
    ingress.until_answer(host, "stable", second, timeout_s=120)
    ingress.until_answer(front.host("again"), "stable:9443", second, timeout_s=120)

    give(first._replace(key=second.key), front.pods_pair)
    until(lambda: "default certificate" in site.underway("status").stdout, "word of it", 120)
    ingress.until_answer(host, "stable", second)


@pytest.mark.soak
def test_it_serves_while_the_api_server_is_away_and_then_catches_up(site, front):
    ingress, host = alone(site, front), front.host("web")
    apply(front, front.route("web"))
    ingress.until_answer(host, "stable")
    front.until_said("web", "True")
    with load(ingress.service, host) as answers, site.faulty("cut", "c1-api"):
        apply(front, front.route("later"))
        until(lambda: min(ingress.metric("underway_watch_age_seconds")) > 30, "a long silence")
    assert set(answers) == {"stable:9000"}
    ingress.until_answer(front.host("later"), "stable", timeout_s=120)
    front.until_said("later", "True")


@pytest.mark.soak
@pytest.mark.only_on("valkey")
def test_two_hundred_changes_fail_no_request_need_no_reload_and_drop_no_database_connection(site, front):
    beside_a_topology(site, front)
    apply(front, *unequal_services(front), front.route("web", {"one": 50, "seven": 50}))
    # A route that has taken a spare backend gets its own by a later reload, which is not to be counted here.
    site.kubectl("rollout", "restart", "deployment/underway-ingress")
    site.wait()
    ingress, host = Ingress(site), front.host("web")
    until_settled(site, front, "web", {"one": (50, 1), "seven": (50, 7)})
    reloads, target = ingress.metric(RELOADS), site.target()
    with contextlib.ExitStack() as closing:
        clients = [site.driver.Client(target.host, target.username, target.password) for _ in range(500)]
        sessions = [closing.enter_context(client).session() for client in clients]
        with load(ingress.service, host) as answers:
            for step in range(100):
                port = PORTS[7 + step % 3]
                moved = front.slice("one", "one", PODS[step % 2], http=port)
                apply(front, front.route("web", {"one": step + 1, "seven": 100 - step}), moved)
                wanted = f"{PODS[step % 2]}:{port}"
                seen = answers[wanted]
                until(lambda: answers[wanted] > seen, f"traffic to reach {wanted}", every_s=0.01)  # noqa: B023
        assert [client.session() for client in clients] == sessions
    print(f"{answers.total():,} requests, {answers[None]} failed; {len(clients)} database connections kept")
    assert None not in answers
    assert ingress.metric(RELOADS) == reloads
    assert ingress.metric(WORKERS) == [1, 1]


@pytest.mark.soak
def test_a_bad_certificate_harms_neither_other_routes_nor_a_switchover_nor_a_restart(site, front):
    ingress, host = beside_a_topology(site, front), front.host("web")
    own = self_signed(host)
    apply(front, front.route("web", tls=edge(own) | {"insecureEdgeTerminationPolicy": "Allow"}))
    ingress.until_answer(host, "stable", own)
    with load(ingress.service, host, keeping=False) as answers, site.losing_nothing():
        apply(front, front.route("bad", tls=mismatched(front.host("bad"))))
        assert "key" in front.until_said("bad", "False", "ExtendedValidationFailed")["message"]
        site.switch_over()
        for name in "underway-ingress", "underway-router":
            site.kubectl("rollout", "restart", f"deployment/{name}")
            site.kubectl("rollout", "status", f"deployment/{name}")
        site.kubectl("wait", "--for=delete", "--timeout=60s", *(f"pod/{name}" for name in ingress.pods))
    print(f"{answers.total():,} requests, {answers[None]} failed")
    assert set(answers) == {"stable:9000"}
    Ingress(site).until_answer(host, "stable", own)
    front.until_said("web", "True")
    assert [reason for reason, _ in front.events("bad")] == ["ExtendedValidationFailed"]


@pytest.mark.soak
def test_a_template_is_followed_and_one_for_the_older_model_breaks_nothing(site, front):
    give_template(site, TEMPLATE.replace("EDITION", "first"))
    ingress, host = beside_a_topology(site, front, template={"configMap": "mine"}), front.host("web")
    apply(front, front.slice("one", "one", "stable", http=PORTS[0]), front.route("web", {"one": 1}))
    ingress.until_answer(host, "stable")
    ingress.until_answer("edition", "first")
    give_template(site, TEMPLATE.replace("EDITION", "second"))
    ingress.until_answer("edition", "second")

    give_template(site, OLD_TEMPLATE)
    error = r"mine/haproxy-config\.template\D+3\D+\d+.*ServiceAliasConfigs.*underway router migrate"
    until(lambda: re.search(error, site.underway("status").stdout), "status to give the error")
    assert re.search(error, site.underway("wait", "--timeout=1", check=False).stderr)
    until(lambda: any(re.search(error, each["message"]) for each in site.list("events")), "an Event")
    with site.losing_nothing():
        site.switch_over()
    apply(front, front.slice("one", "one", "canary", http=PORTS[0]))
    ingress.until_answer(host, "canary")

    site.kubectl("rollout", "restart", "deployment/underway-ingress")

    def stuck():
        replicas = site.ask("status")["ingress"]["replicas"]
        return next((each for each in replicas if each["troubles"] and not each["serving"]), None)

    new = until(stuck, "a new replica to give up")["name"]
    assert site.condition("pod", new, "Ready")["status"] == "False"
    assert ingress.answers(host, 100) == {"canary:9000": 100}
    give_template(site, TEMPLATE.replace("EDITION", "third"))
    site.kubectl("rollout", "status", "deployment/underway-ingress", "--timeout=120s")
    Ingress(site).until_answer("edition", "third")


@pytest.mark.soak
def test_alone_it_replaces_no_topology(lab):
    site = Site(lab)
    try:
        site.apply(values={"routes": {"alone": True, "replicas": 1}})
        site.deploy()
        refusal = site.apply(values={"routes": {"alone": True}}, check=False)
        assert "it would replace the topology" in refusal.stderr
        assert site.helm("rollback", "underway", "1", check=False).returncode
        assert "runs a topology" in site.kubectl("logs", "job/underway-alone").stdout
        assert site.names("deployments") == ["underway-agent", "underway-masters", "underway-router"]
    finally:
        site.discard()


@pytest.mark.soak
@pytest.mark.only_on("valkey")
@pytest.mark.skipif(not shutil.which("curl"), reason="the README uses curl")
def test_the_charging_examples_canary_does_as_its_readme_says(lab, tmp_path):
    site, root = Site(lab), chart_folder().parent
    config = yaml.safe_load(lab.kubeconfig().read_text())
    for each in config["contexts"]:
        each["context"]["namespace"] = site.namespace
    (tmp_path / "config").touch(0o600)
    (tmp_path / "config").write_text(yaml.dump(config))
    steps = re.findall(r"```sh\n(.*?)```", (root / "examples/charging/README.md").read_text(), re.DOTALL)
    command = f'underway() {{ {sys.executable} -m underway.cli "$@"; }}'
    script = "\n".join([f"cd {root}", f"export KUBECONFIG={tmp_path}/config", command, *steps])
    try:
        output = site.run("bash", "-ec", script).stdout
    finally:
        site.discard()
    print(output)
    canary, stable, _ = re.findall(r"^ *(\d+) (?:stable|canary)$", output, re.MULTILINE)
    assert (int(canary), int(stable)) == pytest.approx((100, 900), abs=20)
    assert output.endswith("1000 canary\n")
    assert "charging 90.1% (weight 90, 2 endpoints)" in output
    assert "charging-canary 9.9% (weight 10, 1 endpoint)" in output
