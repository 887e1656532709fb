"""A namespace with a quota, the restricted level, an injected sidecar, a forced uid and tainted nodes."""

import json

import pytest

from tests.support.life_cycle import live_through, nothing_but_the_data_is_left
from tests.support.policing import SIDECAR, TOLERATION, UID, limit_by_quota, policed
from tests.support.site import NEW, Site, subdomain
from tests.support.waiting import until

pytestmark = pytest.mark.lab

LIMITS = {"requests": {"cpu": "20m", "memory": "64Mi"}, "limits": {"cpu": "1", "memory": "400Mi"}}
FITTED = {"resources": LIMITS, "pod": {"tolerations": [TOLERATION]}}


@pytest.fixture
def site(lab, request):
    """PostgreSQL is the engine that minds its uid."""
    site, failures = Site(lab, driver="postgres"), request.session.testsfailed
    yield site
    if request.session.testsfailed > failures:
        site.diagnose()
    site.discard()


@pytest.mark.parametrize("layout", ["compact", pytest.param("isolated", marks=pytest.mark.soak)])
def test_the_life_cycle(site, tmp_path, layout):
    def install(values, **how):
        (file := tmp_path / "values.yaml").write_text(json.dumps(values))
        return site.underway("install", "-f", file, **how)

    site.layout = layout
    with policed(site):
        refusal = install(site.values_for(subdomain()), check=False).stderr
        assert "0 of 3 are ready and take those of `operators`" in refusal
        assert "must specify limits.cpu" in refusal and site.names("jobs") == []

        site.values = {"operators": FITTED, "router": FITTED, "imagePullSecrets": [{"name": "regcred"}]}
        live_through(site, install, **FITTED)
        pods = site.list("pods")
        assert {pod["spec"]["containers"][0]["name"] for pod in pods} == {SIDECAR["name"]}
        assert {pod["spec"]["imagePullSecrets"][0]["name"] for pod in pods} == {"regcred"}
        assert site.shell("s1-e1", "stat -c %u pgdata") == f"{UID}\n"
        site.helm("uninstall", "underway")
        nothing_but_the_data_is_left(site)


@pytest.mark.soak
def test_a_refusal_is_the_first_thing_that_is_said(site):
    def first_cause():
        causes = site.ask("status")["causes"]
        return causes[0] if causes else {}

    limit_by_quota(site)
    site.values = {"operators": FITTED}
    site.apply(subdomain(image=NEW, engines=1))
    until(lambda: first_cause().get("reason") == "PodRefused", "the routers' refusal")
    assert (
        "pods of underway-router: failed quota: limits: must specify limits.cpu" in first_cause()["message"]
    )
    assert "underway-router" in site.underway("wait", "--timeout=1", check=False).stderr
    assert "must specify limits.cpu for: engine" in site.until_waiting("PodRefused")["message"]

    site.kubectl("delete", "quota", "limits")
    site.kubectl("rollout", "restart", "deployment/underway-router")
    site.until_well()


@pytest.mark.soak
def test_a_hook_that_is_refused_ends_the_install_at_once(site, tmp_path):
    """The policy spares dry runs, so that the check before the install cannot see it."""
    policy = {
        "matchConstraints": {
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": site.namespace}},
            "resourceRules": [
                {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}
            ],
        },
        "validations": [{"expression": "request.dryRun", "message": "ask the platform team"}],
    }
    about = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": site.namespace}}
    binding = {"policyName": site.namespace, "validationActions": ["Deny"]}
    for kind, spec in ("ValidatingAdmissionPolicy", policy), ("ValidatingAdmissionPolicyBinding", binding):
        site.kubectl("create", "-f", "-", stdin=json.dumps(about | {"kind": kind, "spec": spec}))
    (file := tmp_path / "values.yaml").write_text(json.dumps(site.values_for(subdomain())))
    said = site.underway("install", "-f", file, check=False).stderr.splitlines()[-1]
    assert "refuses the pods of underway-prepare" in said and "ask the platform team" in said
    assert "ask the platform team" in site.ask("status")["causes"][0]["message"]
