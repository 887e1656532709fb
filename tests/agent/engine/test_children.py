"""What Underway makes of a user's pod templates."""

import copy

import msgspec
import pytest

from underway.agent.engine.impl import children
from underway.agent.engine.impl.placement import Placement
from underway.api import Engine
from underway.drivers import all_drivers

CUSTOM = all_drivers()["custom"]
ANYWHERE = Placement(())
SPEC = {
    "subdomain": "s1",
    "driver": "custom",
    "image": "engine:1",
    "config": {"GREETING": "$(UNDERWAY_TOKEN)"},
    "resources": {"limits": {"memory": "1Gi"}},
    "custom": {
        "port": 7000,
        "controlPort": 7001,
        "selfFenceSeconds": 0,
        "components": [
            {"name": "early", "template": {"spec": {"containers": [{"name": "a", "image": "other:1"}]}}},
            {
                "name": "processing",
                "main": True,
                "template": {
                    "metadata": {"labels": {"team": "billing"}},
                    "spec": {
                        "terminationGracePeriodSeconds": 5,
                        "tolerations": [{"operator": "Exists"}],
                        "containers": [{"name": "main", "env": None}, {"name": "sidecar"}],
                    },
                },
            },
        ],
    },
}


def engine(spec=SPEC):
    return msgspec.convert({"metadata": {"name": "s1-e1", "uid": "u"}, "spec": spec}, Engine)


def template(name):
    return children.stateful_sets(engine(), CUSTOM, ANYWHERE, children.Local())[name]["spec"]["template"]


def selected(selector):
    return [
        name
        for name in ("s1-e1", "s1-e1-early")
        if selector.items() <= template(name)["metadata"]["labels"].items()
    ]


def test_the_template_stands_and_only_the_main_container_gets_the_volume_and_the_resources():
    pod = template("s1-e1")
    main, sidecar = pod["spec"]["containers"]
    assert pod["metadata"]["labels"]["team"] == "billing"
    assert pod["spec"]["tolerations"] == [{"operator": "Exists"}]
    assert main["lifecycle"]["preStop"] == {"sleep": {"seconds": 5}}
    assert main["resources"] == SPEC["resources"] | {"requests": {"cpu": "100m"}}
    assert main["volumeMounts"][0]["mountPath"] == "/data"
    assert sidecar == {"name": "sidecar", "image": "engine:1"}

    companion = template("s1-e1-early")["spec"]
    assert "volumes" not in companion
    assert companion["containers"][0].keys() == {"name", "image", "env"}
    assert companion["containers"][0]["image"] == "other:1"


def test_a_setting_stays_text_and_secrets_stay_in_their_secret():
    variables = {each["name"]: each for each in template("s1-e1")["spec"]["containers"][0]["env"]}
    assert variables["GREETING"]["value"] == "$$(UNDERWAY_TOKEN)"
    assert variables["UNDERWAY_TOKEN"]["valueFrom"]["secretKeyRef"] == {
        "name": "s1-credentials",
        "key": "token",
    }
    assert variables.keys() == {"GREETING", *CUSTOM.reserved_settings}


def test_the_service_leads_to_the_main_pod_and_the_budget_covers_all():
    assert selected(children.service(engine(), CUSTOM)["spec"]["selector"]) == ["s1-e1"]
    budget = children.budget(engine(), evictable=False)["spec"]
    assert (selected(budget["selector"]["matchLabels"]), budget["minAvailable"]) == (
        ["s1-e1", "s1-e1-early"],
        "100%",
    )
    for name, manifest in children.stateful_sets(engine(), CUSTOM, ANYWHERE, children.Local()).items():
        assert selected(manifest["spec"]["selector"]["matchLabels"]) == [name]


def test_rendering_leaves_the_spec_as_it_was():
    given = engine(copy.deepcopy(SPEC))
    children.stateful_sets(given, CUSTOM, ANYWHERE, children.Local())
    assert given == engine(copy.deepcopy(SPEC))


@pytest.mark.parametrize(
    ("change", "restarts"),
    [
        (lambda spec: spec["custom"]["components"].reverse(), True),
        (lambda spec: spec["custom"]["components"].pop(0), True),
        (lambda spec: spec["custom"]["components"][1]["template"]["metadata"].clear(), True),
        (lambda spec: spec["config"].clear(), True),
        (lambda spec: spec.update(storage={"size": "2Gi"}), False),
    ],
    ids=["order", "a companion less", "labels", "config", "storage"],
)
def test_what_gives_an_engine_new_pods(change, restarts):
    change(spec := copy.deepcopy(SPEC))
    assert (
        children.template_digest(engine(spec), CUSTOM) != children.template_digest(engine(), CUSTOM)
    ) == restarts


@pytest.mark.parametrize("driver", ["valkey", "postgres"])
@pytest.mark.parametrize(
    ("given", "requests"),
    [
        ({}, {"cpu": "100m", "memory": "128Mi"}),
        ({"requests": {"cpu": "0"}}, {"cpu": "0", "memory": "128Mi"}),
        ({"limits": {"memory": "64Mi"}}, {"cpu": "100m"}),
        ({"limits": {"cpu": "50m", "memory": "64Mi"}}, None),
    ],
)
def test_a_resource_with_neither_request_nor_limit_gets_a_default_request(driver, given, requests):
    stock = engine({"subdomain": "s1", "driver": driver, "image": f"{driver}:17", "resources": given})
    pod = children.stateful_sets(stock, all_drivers()[driver], ANYWHERE, children.Local())["s1-e1"]["spec"][
        "template"
    ]["spec"]
    resources = pod["containers"][0]["resources"]
    assert (resources.get("requests"), resources.get("limits")) == (requests, given.get("limits"))
