"""Storage for one cluster has no rule in the Topology, so the rollout must not ask for what cannot be."""

import dataclasses

import msgspec
import pytest
from msgspec.structs import replace

from tests.masters.topology.situations import E1, rollout
from underway.api import Storage
from underway.api.settings import ClusterSettings


@pytest.mark.parametrize(
    ("there", "wanted"),
    [
        ({"size": "300Gi", "className": "fast"}, ("300Gi", "fast")),
        ({"size": "90Gi", "className": "other"}, ("200Gi", "fast")),
        ({}, ("200Gi", "")),
    ],
)
def test_a_volume_keeps_its_class_and_does_not_shrink(there, wanted):
    given = rollout(["new"])
    report = given.reports[E1]
    report = replace(report, spec=replace(report.spec, storage=Storage(size="200Gi", class_name="fast")))
    spec = replace(given.spec, per_cluster={"hub": msgspec.convert({"storage": there}, ClusterSettings)})
    storage = dataclasses.replace(given, spec=spec, reports={E1: report}).wanted(E1).storage
    assert (storage.size, storage.class_name) == wanted
