"""What a HelmChart's Job is made from."""

import pytest

from underway.api import Metadata
from underway.core import Refused
from underway.core.kube import Secret
from underway.executors.impl.chart_job import HelmChart, chart_job, checked, order
from underway.executors.impl.jobs import JobPods

SOURCE = {"valuesSecrets": [{"name": "s", "keys": ["k"]}]}
LOGIN = {"username": b"me", "password": b"sesame", ".dockerconfigjson": b"{}"}


def ordered(name="a", content=b"c: 3", **spec):
    chart = HelmChart(metadata=Metadata(name=name, namespace="kube-system"), spec={"chart": "a"} | spec)
    secret = Secret(metadata=Metadata(name="s"), data={"k": content} | LOGIN)
    return order(chart, checked(chart), {"s": secret, "absent": None})


def test_values_are_files_weakest_first_and_there_are_none_unless_given():
    files = ordered(valuesContent="a: 1", values={"b": 2}, **SOURCE).files
    assert [files[name] for name in sorted(files)] == [b"a: 1", b'{"b":2}', b"c: 3"]
    assert ordered(valuesContent="", values={}, driver="secret", bootstrap=False).files == {}


def test_a_job_is_replaced_for_its_spec_or_values_and_not_for_our_images():
    def mark(order, tag="1"):
        return chart_job(order, JobPods(f"underway:{tag}", "Never", f"helm:{tag}"))["metadata"]["annotations"]

    first = mark(ordered(**SOURCE))
    assert mark(ordered(**SOURCE), tag="2") == first
    assert mark(ordered(content=b"c: 4", **SOURCE)) != first
    assert mark(ordered(version="2", **SOURCE)) != first


def test_a_secret_whose_updates_are_ignored_may_change_or_be_absent():
    sources = [{"name": name, "keys": ["k"], "ignoreUpdates": True} for name in ("absent", "s")]
    first, second = (ordered(content=each, valuesSecrets=sources) for each in (b"c: 3", b"c: 4"))
    assert first.input == second.input
    assert list(second.files.values()) == [b"c: 4"]
    assert first.secret_name != second.secret_name


@pytest.mark.parametrize(
    "spec",
    [
        {"repo": "https://a.test", "authSecret": {"name": "s"}},
        {"chart": "oci://a.test/a", "authSecret": {"name": "s"}},
        {"chart": "oci://a.test/a", "dockerRegistrySecret": {"name": "s"}},
    ],
)
def test_a_login_reaches_helm_only_as_a_file(spec):
    made = ordered(**spec)
    assert len(made.files) == 1
    assert "sesame" not in str(chart_job(made, JobPods("underway", "Never", "helm")))


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"set": {"a": "b"}}, "do not cover spec.set"),
        ({"jobImage": "c", "timeout": "1m"}, "do not cover spec.jobImage, spec.timeout"),
        ({"authSecret": {"name": "absent"}}, "spec.authSecret: Secret absent does not exist"),
        ({"authSecret": {"name": "s"}}, "needs spec.repo"),
        ({"driver": "configmap"}, "do not cover spec.driver"),
        ({"failurePolicy": "ignore"}, "spec.failurePolicy"),
        ({"backOffLimit": "3"}, "spec.backOffLimit"),
        ({"chartContent": "not base64!"}, "spec.chartContent"),
        ({"valuesSecrets": [{"name": "absent", "keys": ["k"]}]}, "Secret absent does not exist"),
        ({"valuesSecrets": [{"name": "s", "keys": ["other"]}]}, "Secret s has no key other"),
        ({"name": "a" * 54}, "53 characters"),
    ],
)
def test_a_fault_is_named(spec, words):
    with pytest.raises(Refused, match=words):
        ordered(**spec)
