"""Constraints on an engine that has been launched."""

import random

import pytest

from tests.clusters.placement.offer_source import allows, node
from tests.clusters.placement.test_matching import CONSTRAINTS, random_node
from underway.api import AppliedConstraint, parse_constraint
from underway.clusters.placement import ClusterNodes, applied, broken, values_of
from underway.clusters.placement.constraints import passes


async def test_the_rules_allow_just_the_nodes_that_pass():
    allowed = []
    for seed in range(300):
        chance = random.Random(seed)
        nodes = [random_node(chance, name) for name in "abcdef"]
        wanted = [tuple(each) for each in chance.sample(CONSTRAINTS, 2)]
        others = [values_of(applied(wanted, ()), each.name, each.labels) for each in chance.sample(nodes, 2)]
        constraints = applied(wanted, others)
        rules = await ClusterNodes({each.name: each.labels for each in nodes}).rules(constraints)
        for each in nodes:
            parsed = [(parse_constraint(one.words), one.used) for one in constraints]
            lawful = all(passes(one, each.labels.get(one.key), used) for one, used in parsed)
            assert allows(rules, each.labels) == lawful, seed
            allowed.append(lawful)
    assert 0.2 < sum(allowed) / len(allowed) < 0.8


@pytest.mark.parametrize(
    ("words", "used", "is_broken"),
    [
        (("@zone", "UNIQUE"), ("x",), True),
        (("@zone", "UNIQUE"), ("y",), False),
        (("@zone", "MAX_PER", "2"), ("x", "y"), False),
        (("@zone", "GROUP_BY", "3"), ("x", "x"), False),
        (("rack", "GROUP_BY"), (), True),
        (("@zone", "LIKE", "[yz]"), (), True),
    ],
)
def test_what_a_node_fails(words, used, is_broken):
    constraints = [AppliedConstraint(words=words, used=used)]
    values = values_of(constraints, "n", node("n", zone="x").labels)
    assert list(broken(constraints, values)) == [f"[{', '.join(words)}]"] * is_broken
