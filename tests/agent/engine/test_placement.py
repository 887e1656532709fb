"""Where an engine's next pod may go."""

import json

import msgspec
import pytest

from underway.agent.engine.impl import children
from underway.agent.engine.impl.placement import RULES_ANNOTATION, placement_of
from underway.api import Engine, Object
from underway.drivers import all_drivers

VALKEY = all_drivers()["valkey"]
AT_LAUNCH = [{"key": "pool", "operator": "Exists"}]
PRESENT = [{"key": "pool", "operator": "NotIn", "values": ("b",)}]
BOUND = {"pv.kubernetes.io/bind-completed": "yes", "volume.kubernetes.io/selected-node": "first"}


def engine(rules=None, node="last"):
    metadata = {
        "name": "s1-e1",
        "annotations": {} if rules is None else {RULES_ANNOTATION: json.dumps(rules)},
    }
    spec = {"subdomain": "s1", "driver": "valkey", "image": "valkey:9", "nodes": AT_LAUNCH}
    return msgspec.convert({"metadata": metadata, "spec": spec, "status": {"node": node}}, Engine)


def claim(**metadata):
    return msgspec.convert({"metadata": {"name": "s1-e1"} | metadata}, Object)


def named(node):
    return {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}


@pytest.mark.parametrize(
    ("given", "volume", "terms"),
    [
        (engine(), None, [{"matchExpressions": AT_LAUNCH}]),
        (engine(PRESENT), claim(), [{"matchExpressions": PRESENT}]),
        (engine(PRESENT), claim(annotations=BOUND), [{"matchExpressions": PRESENT}, named("last")]),
        (engine(node=None), claim(annotations=BOUND), [{"matchExpressions": AT_LAUNCH}, named("first")]),
        (
            engine(PRESENT),
            claim(annotations=BOUND, deletionTimestamp="2030"),
            [{"matchExpressions": PRESENT}],
        ),
        (engine([]), claim(annotations=BOUND), []),
    ],
)
def test_the_present_rules_count_and_so_does_the_node_of_its_volume(given, volume, terms):
    (manifest,) = children.stateful_sets(
        given, VALKEY, placement_of(given, volume), children.Local()
    ).values()
    nodes = manifest["spec"]["template"]["spec"]["affinity"].get("nodeAffinity", {})
    assert [term for each in nodes.values() for term in each["nodeSelectorTerms"]] == terms
    assert children.template_of(msgspec.convert(manifest, Object)) == children.template_digest(
        engine(), VALKEY
    )
