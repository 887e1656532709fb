"""Where an engine goes, and which one is surplus."""

import random

import pytest

from tests.clusters.placement.offer_source import (
    GI,
    ZONE,
    Clusters,
    advice,
    allows,
    asking,
    demand,
    first_advice,
    node,
    running,
    settings,
)
from tests.virtual_time import in_virtual_time
from underway.api import HOSTNAME_LABEL, Home, NodeRule, parse_constraint
from underway.clusters.placement.constraints import field_value, passes


def own(spec, **fields):
    main = {"name": "a", "main": True, "template": {"spec": {"containers": [{"name": "c"}]} | spec}}
    custom = {"port": 1, "controlPort": 2, "selfFenceSeconds": 0, "components": [main]}
    return settings(driver="custom", custom=custom, **fields)


def tolerating(**toleration):
    return own({"tolerations": [toleration]})


@pytest.mark.parametrize(
    ("places", "expected"),
    [
        ((), "big"),
        (("big/b",), "small"),
        (("big/b", "small/s"), "hub"),
        (("big/b", "small/s", "hub/h"), "big"),
    ],
)
@in_virtual_time
async def test_fewest_engines_then_a_member_then_most_room(places, expected):
    clusters = Clusters(hub=[node("h", cpu=64)], small=[node("s", cpu=2)], big=[node("b", cpu=8)])
    said = await first_advice(clusters, demand(settings(engines=5, resources=asking(cpu="1")), *places))
    assert said.home == Home(engine=f"s1-e{len(places) + 1}", cluster=expected)


@in_virtual_time
async def test_a_refusal_counts_each_node_under_its_earliest_reason():
    nodes = [
        node("a", closed="cordoned"),
        node("b"),
        node("c", closed="cordoned"),
        node("d", taints=("gpu",)),
    ]
    clusters = Clusters(hub=[*nodes, node("e", memory=GI), node("f", pods=0)], far=[])
    clusters.closed["far"] = "silent for 12 s"
    wanted = settings(["@hostname", "UNIQUE"], engines=3, resources={"limits": {"memory": "2Gi"}})
    async with running(clusters) as queue:
        said = await advice(queue, demand(wanted, "hub/a", "hub/b"))
        (entry,) = queue.entries()
    assert said.refusal == (
        "no node takes s1-e3: 2 fail [@hostname, UNIQUE], 1 is cordoned, 1 has the taint gpu, "
        "1 has too little memory, 1 has no room for another pod; cluster far takes no new engine"
    )
    assert (entry.state, entry.count, entry.message) == ("Unmatched", 1, said.refusal)
    funnel = [(row.processed, row.declined) for row in entry.funnel]
    assert funnel == [(6, 2), (4, 1), (3, 1), (2, 0), (2, 1), (1, 1)]
    assert [(each.cluster, each.reason, each.nodes) for each in entry.declines[:2]] == [
        ("far", "takes no new engine: silent for 12 s", ()),
        ("hub", "fails [@hostname, UNIQUE]", ("a", "b")),
    ]


@in_virtual_time
async def test_a_node_is_judged_by_its_present_labels_and_room_in_whatever_order_it_is_offered():
    clusters = Clusters(hub=[node("a", disk="hdd"), node("b", cpu=0, disk="ssd")])
    wanted = demand(settings(["disk", "IS", "ssd"], resources=asking(cpu="1")))
    async with running(clusters) as queue:
        for nodes, fits in [
            (clusters.nodes["hub"], False),
            (clusters.nodes["hub"][::-1], False),
            ([node("a", disk="ssd"), node("b", cpu=0, disk="ssd")], True),
        ]:
            clusters.nodes["hub"] = nodes
            queue.want("s1", None)
            assert bool((await advice(queue, wanted)).home) == fits


@in_virtual_time
async def test_declines_are_bounded_and_totalled():
    nodes = [node(f"n{n}", closed="cordoned" * (n % 2), cpu=0) for n in range(20)]
    async with running(Clusters(**{f"c{n}": nodes for n in range(30)})) as queue:
        await advice(queue, demand(settings(resources=asking(cpu="1"))))
        (entry,) = queue.entries()
    assert (len(entry.declines), entry.decline_count) == (40, 60)
    assert (len(entry.declines[0].nodes), entry.declines[0].node_count) == (5, 10)


@pytest.mark.parametrize(
    ("wanted", "offered", "fits"),
    [
        (settings(resources={"requests": {"cpu": "1"}, "limits": {"cpu": "9"}}), node("n"), True),
        (settings(resources={"requests": {"memory": "1"}, "limits": {"cpu": "9"}}), node("n"), False),
        (settings(resources={"limits": {"example.com/card": "1"}}), node("n"), False),
        (settings(resources={"limits": {"example.com/card": "0"}}), node("n", pods=None), True),
        (settings(), node("n", cpu=0.09), False),
        (settings(), node("n", memory=GI // 10), False),
        (settings(resources={"limits": {"cpu": "50m"}}), node("n", cpu=0.09), True),
        (own({}), node("n", cpu=0.09), False),
        (own({"resources": asking(cpu="50m")}), node("n", cpu=0.09), True),
        (own({"tolerations": [{"key": "db"}]}), node("n", taints=("db",)), True),
        (own({"tolerations": [{"key": "db"}]}), node("n", taints=("a", "db")), False),
        (own({"tolerations": [{"operator": "Exists"}]}), node("n", taints=("db",)), True),
        (own({"tolerations": [{"key": t} for t in "abcd"]}), node("n", taints=tuple("abcdefgh")), False),
        (tolerating(operator="Exists", effect="NoExecute"), node("n", taints=("db:NoSchedule",)), False),
        (tolerating(operator="Exists", effect="NoExecute"), node("n", taints=("db=1:NoExecute",)), True),
        (tolerating(key="db", operator="Exists"), node("n", taints=("db=1:NoSchedule",)), True),
        (tolerating(key="db", value="1"), node("n", taints=("db=1:NoSchedule",)), True),
        (tolerating(key="db", value="2"), node("n", taints=("db=1:NoSchedule",)), False),
        (tolerating(key="db"), node("n", taints=("db=1:NoSchedule",)), False),
        (
            tolerating(key="db", effect="NoSchedule"),
            node("n", taints=("db:NoSchedule", "db:NoExecute")),
            False,
        ),
        (own({"nodeSelector": {"disk": "ssd"}}), node("n", disk="ssd"), True),
        (own({"nodeSelector": {"disk": "ssd"}}), node("n"), False),
        (own({"containers": [{"resources": {"limits": {"cpu": 4.5}}}]}), node("n"), False),
        (
            own({"containers": [{}, {"resources": asking(cpu=3)}]}, resources=asking(cpu="2")),
            node("n"),
            False,
        ),
        (own({"containers": [{"resources": asking(cpu="lots")}], "tolerations": None}), node("n"), True),
        (own({"tolerations": "all"}), node("n"), True),
    ],
)
@in_virtual_time
async def test_room_taints_and_selectors(wanted, offered, fits):
    assert bool((await first_advice(Clusters(hub=[offered]), demand(wanted))).home) == fits


@in_virtual_time
async def test_an_engine_stays_with_its_volume_unless_that_cluster_is_closed():
    clusters = Clusters(a=[node("n", cpu=0)], b=[node("m", zone="z")])
    clusters.volumes["a"] = ("s1-e1",)
    wanted = demand(settings(["@zone", "IS", "z"], resources=asking(cpu="1")))
    async with running(clusters) as queue:
        assert (await advice(queue, wanted)).home == Home(engine="s1-e1", cluster="a")
        queue.want("s1", None)
        clusters.delays_s["a"] = 60
        said = await advice(queue, wanted)
        assert said.refusal == "s1-e1 stays with its volume in cluster a, which has made no offer"
        queue.want("s1", None)
        clusters.closed["a"] = "leaving"
        assert (await advice(queue, wanted)).home.cluster == "b"


@pytest.mark.parametrize(
    ("constraint", "rules"),
    [
        (["@cluster", "MAX_PER", "2"], []),
        (["hostname", "UNIQUE"], [(HOSTNAME_LABEL, "NotIn", ("a",)), (HOSTNAME_LABEL, "Exists", ())]),
        (["@zone", "GROUP_BY"], [(ZONE, "Exists", ())]),
        (["@zone", "CLUSTER"], [(ZONE, "In", ("x",))]),
        (["@zone", "IS", "y"], [(ZONE, "In", ("y",))]),
        (["@zone", "LIKE", "[yzq]"], [(ZONE, "In", ("y", "z"))]),
        (["@zone", "UNLIKE", "[yzq]"], [(ZONE, "NotIn", ("y", "z"))]),
        (["@zone", "UNLIKE", "q"], []),
    ],
)
@in_virtual_time
async def test_nodes_are_narrowed_and_not_pinned(constraint, rules):
    clusters = Clusters(hub=[node("a", zone="x"), node("b", zone="y"), node("c", zone="z"), node("d")])
    said = await first_advice(clusters, demand(settings(constraint), "hub/a"))
    assert said.home.nodes == tuple(NodeRule(key=k, operator=o, values=v) for k, o, v in rules)


@pytest.mark.parametrize("constraint", [["rack", "LIKE", "good.*"], ["rack", "UNLIKE", "bad.*"]])
@in_virtual_time
async def test_a_capped_rule_lets_no_failing_node_in_and_keeps_those_with_room(constraint):
    nodes = [node(f"n{n}", rack=f"{'good' if n % 2 else 'bad'}{n}", cpu=n // 150) for n in range(600)]
    said = await first_advice(Clusters(hub=nodes), demand(settings(constraint, resources=asking(cpu="1"))))
    allowed = [each for each in nodes if allows(said.home.nodes, each.labels)]
    assert len(allowed) == 100
    assert all(each.labels["rack"].startswith("good") and each.free["cpu"] for each in allowed)


CONSTRAINTS = [
    [field, *rest]
    for field in ("@cluster", "@zone", "@hostname", "rack")
    for rest in (
        ["UNIQUE"],
        ["CLUSTER"],
        ["GROUP_BY"],
        ["GROUP_BY", "2"],
        ["MAX_PER", "2"],
        ["LIKE", ".*[ab]"],
        ["UNLIKE", "a.*"],
        ["IS", "a"],
    )
]


def random_node(chance, name):
    labels = {key: chance.choice("abc") for key in ("zone", "rack") if chance.random() < 0.8}
    return node(name, cpu=chance.randrange(4), closed="cordoned" * (chance.random() < 0.1), **labels)


@in_virtual_time
async def test_the_queue_agrees_with_a_node_by_node_reading_of_the_rules():
    def lawful(cluster, offered):
        def value(key, cluster, each):
            return field_value(key, cluster, each.name, each.labels)

        return all(
            passes(each, value(each.key, cluster, offered), [value(each.key, *place) for place in taken])
            for each in map(parse_constraint, constraints)
        )

    launched = 0
    for seed in range(400):
        chance = random.Random(seed)
        nodes = {c: [random_node(chance, c + n) for n in "abcd"] for c in "abc"}
        everywhere = [(cluster, each) for cluster in nodes for each in nodes[cluster]]
        taken = chance.choices(everywhere, k=chance.randrange(4))
        constraints = chance.sample(CONSTRAINTS, chance.randrange(4))
        wanted = settings(*constraints, engines=5, resources=asking(cpu="2"))
        said = await first_advice(Clusters(**nodes), demand(wanted, *(f"{c}/{n.name}" for c, n in taken)))
        fitting = {c for c, n in everywhere if lawful(c, n) and n.free["cpu"] >= 2 and not n.closed}
        assert bool(said.home) == bool(fitting), seed
        if home := said.home:
            launched += 1
            engines = [cluster for cluster, _ in taken]
            assert home.cluster in fitting, seed
            assert engines.count(home.cluster) == min(map(engines.count, fitting)), seed
            for each in nodes[home.cluster]:
                assert allows(home.nodes, each.labels) == lawful(home.cluster, each), seed
    assert 100 < launched < 380


@pytest.mark.parametrize(
    ("constraints", "places", "ranks"),
    [
        ([], "a/x1 b/y1", ["12"]),
        ([], "a/x1 b/y1 a/y2", ["13", "2"]),
        ([["@cluster", "IS", "a"]], "a/x1 b/y1 a/y2", ["2", "13"]),
        ([["@zone", "GROUP_BY"]], "a/x1 a/y1 a/y2", ["23", "1"]),
        ([["@zone", "GROUP_BY"]], "a/x1 a/y1 b/y2", ["2", "1", "3"]),
        ([["@hostname", "UNIQUE"]], "a/x1 a/y1 a/x1", ["13", "2"]),
        ([["@zone", "CLUSTER"]], "a/x1 a/y1 a/y2", ["23", "1"]),
        ([["@zone", "LIKE", "y"]], "a/x1 a/y1 a", ["1", "23"]),
    ],
)
@in_virtual_time
async def test_surplus_engines_are_ranked_to_keep_the_spread(constraints, places, ranks):
    nodes = [node(name, zone=name[0]) for name in ("x1", "y1", "y2")]
    clusters = Clusters(a=nodes, b=nodes)
    said = await first_advice(clusters, demand(settings(*constraints, engines=1), *places.split()))
    assert ["".join(engine[-1] for engine in rank) for rank in said.surplus] == ranks
    assert bool(clusters.asked) == any(field != "@cluster" for field, *_ in constraints)
