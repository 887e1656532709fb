"""The chart in the hands of tools that only render it."""

import json

import pytest
import yaml

from tests.support.argo import Application
from tests.support.crds import holds
from tests.support.life_cycle import live_through, nothing_but_the_data_is_left
from tests.support.site import NEW, Site, subdomain
from tests.support.waiting import until
from underway.install import chart_folder

pytestmark = pytest.mark.lab


@pytest.fixture
def site(lab, request):
    site, failures = Site(lab, driver=request.config.getoption("driver")), request.session.testsfailed
    crds = site.helm("show", "crds", chart_folder()).stdout
    site.kubectl("apply", "--server-side", "--field-manager=helm", "--force-conflicts", "-f", "-", stdin=crds)
    until(lambda: site.kubectl("get", "topologies", check=False).returncode == 0, "the CRDs to be served")
    yield site
    if request.session.testsfailed > failures:
        site.diagnose()
    site.discard()


def rendered(site, values, *flags):
    return site.helm(
        "template", "underway", chart_folder(), "-f", "-", *flags, stdin=json.dumps(values)
    ).stdout


def test_the_life_cycle_by_helm_template_and_kubectl_apply(site):
    applied = []

    def apply(values):
        # Each render has other hooks, as with a new version.
        values |= {"operators": {"pod": {"labels": {"render": str(len(applied))}}}}
        applied.append(rendered(site, values))
        site.run("kubectl", "apply", "-f", "-", stdin=applied[-1])
        until(lambda: all(holds(job, "Complete") for job in hooks()), "the hooks to have run")

    def hooks():
        return site.list("jobs", "app.kubernetes.io/name=underway")

    live_through(site, apply)
    assert [job["metadata"]["name"].split("-")[1] for job in hooks()] == ["prepare", "prepare"]
    site.kubectl("delete", "topology/underway")
    site.kubectl("delete", "deployment/underway-agent")
    site.run("kubectl", "delete", "--ignore-not-found", "-f", "-", stdin=applied[-1])
    site.kubectl("delete", "jobs", "-l", "app.kubernetes.io/name=underway")
    nothing_but_the_data_is_left(site)


@pytest.mark.soak
def test_the_life_cycle_by_argo_cd(site):
    application = Application(site)

    def objects(values):
        return list(filter(None, yaml.safe_load_all(rendered(site, values))))

    live_through(site, lambda values: application.sync(objects(values)))
    whole, engines = objects(site.values_for(subdomain(image=NEW))), site.pod_uids()
    fatal = [
        each
        for each in whole
        if each["kind"] == "Topology"
        or (each["kind"] == "Deployment" and "agent" in each["metadata"]["name"])
    ]
    assert len(application.sync([each for each in whole if each not in fatal])) == 2
    application.delete(cascade=False)
    application.sync(whole)
    site.wait()
    assert site.pod_uids() == engines
    application.delete()
    nothing_but_the_data_is_left(site)


@pytest.mark.soak
def test_helm_takes_over_a_dry_run_that_was_applied_with_all_its_hooks(site):
    values = site.values_for(subdomain(image=NEW))
    site.run("kubectl", "apply", "-f", "-", stdin=rendered(site, values, "--dry-run=server"))
    until(lambda: holds(site.get("job", "underway-remove"), "Complete"), "the uninstall hook to do nothing")
    until(lambda: site.get("subdomain", "s1"), "the operators")
    site.wait()
    site.apply(subdomain(image=NEW), flags=["--take-ownership", "--force-conflicts"])
    assert site.get("configmap", "underway-no-hooks") is None
    site.helm("uninstall", "underway")
    site.kubectl("delete", "jobs", "-l", "app.kubernetes.io/name=underway")
    nothing_but_the_data_is_left(site)
