"""What `status` says where Helm's releases are not, or will not stay, as people have asked."""

import msgspec

from tests.cli.explaining.reports import condition, report, subdomain
from underway.api import Release
from underway.cli.status_parts import describe_release
from underway.cli.status_text import render
from underway.releases.controllers import HelmChart, owner_notice


def test_a_release_that_was_rolled_back_is_a_warning():
    said = [condition("Applied", True), condition("Matches", False, "Drifted", "shop in hub: it is at 1")]
    made = {
        "metadata": {"name": "r"},
        "spec": {"version": "2"},
        "status": {"version": "2", "conditions": said},
    }
    found = report(subdomain(), releases=[describe_release(msgspec.convert(made, Release))])
    ((severity, message),) = ((each["severity"], each["message"]) for each in found["causes"])
    assert (severity, message) == ("warning", "the clusters no longer match it: shop in hub: it is at 1")
    assert "applied, but no longer matches" in render(found)


def test_the_command_for_an_owning_helm_chart_keeps_that_ones_namespace():
    chart = msgspec.convert({"metadata": {"name": "underway", "namespace": "kube-system"}}, HelmChart)
    owner = dict(zip(("message", "next"), owner_notice(chart), strict=True))
    (cause,) = report(subdomain(), helm_chart=owner)["causes"]
    assert "HelmChart kube-system/underway owns" in cause["message"]
    assert cause["next"] == "kubectl edit helmchart underway -n kube-system"
