"""What a Binding adds to a pod template, and takes away again."""

import itertools
import random

import msgspec
import pytest

from underway.agent.binding.projection import bound, unbound
from underway.api import Metadata, Object
from underway.api.binding import Binding, Workloads
from underway.core import Refused

ROOT = "SERVICE_BINDING_ROOT"


def binding(name="db", containers=(), env=(), folder=None):
    spec = {
        "subdomain": {"name": "s1", "namespace": "data"},
        "name": folder,
        "workload": {"name": "web", "containers": containers},
        "env": [{"name": each, "key": "uri"} for each in env],
    }
    return msgspec.convert({"metadata": {"name": name}, "spec": spec}, Binding)


def template(**first):
    containers = [{"name": "app", **first}, {"name": "proxy"}]
    return {
        "metadata": {"labels": {"a": "b"}},
        "spec": {"initContainers": [{"name": "init"}], "containers": containers},
    }


def paths(pod):
    containers = pod["spec"]["initContainers"] + pod["spec"]["containers"]
    return {each["name"]: sorted(m["mountPath"] for m in each.get("volumeMounts", ())) for each in containers}


def variables(pod):
    return [each["name"] for each in pod["spec"]["containers"][0].get("env", ())]


def test_every_container_gets_the_files_and_ours_come_before_the_users_variables():
    pod = bound(template(env=[{"name": "MINE", "value": "$(URL)"}]), binding(env=["URL"]))
    assert paths(pod) == {name: ["/bindings/db"] for name in ("init", "app", "proxy")}
    assert variables(pod) == ["URL", ROOT, "MINE"]
    assert [each["secret"]["secretName"] for each in pod["spec"]["volumes"]] == ["db-binding"]


def test_the_users_root_folder_and_choice_of_containers_are_kept():
    own = template(env=[{"name": ROOT, "value": "/etc/b/"}])
    pod = bound(own, binding(containers=["app", "absent"], folder="main"))
    assert paths(pod) == {"init": [], "app": ["/etc/b/main"], "proxy": []}
    assert unbound(pod, binding()) == own


@pytest.mark.parametrize(
    ("pod", "wanted", "cause"),
    [
        (template(env=[{"name": "URL", "value": "x"}]), binding(env=["URL"]), "app already sets URL"),
        (
            template(volumeMounts=[{"name": "v", "mountPath": "/bindings/db/"}]),
            binding(),
            "already has a volume",
        ),
        (bound(template(), binding("other", folder="db")), binding(), "already has a volume"),
        (template(env=[{"name": ROOT, "valueFrom": {}}]), binding(), "not a plain absolute path"),
        (template(env=[{"name": ROOT, "value": "/$(HOME)"}]), binding(), "not a plain absolute path"),
        (template(), binding(containers=["absent"]), "none of the containers absent"),
    ],
)
def test_nothing_of_the_users_is_replaced(pod, wanted, cause):
    with pytest.raises(Refused, match=cause):
        bound(pod, wanted)


def test_what_the_user_has_added_or_changed_meanwhile_stays():
    pod = bound(template(), binding(env=["URL"]))
    app = pod["spec"]["containers"][0]
    app["env"][0] = {"name": "URL", "value": "elsewhere"}
    app["env"].append({"name": "OWN", "valueFrom": {"secretKeyRef": {"name": "db-binding", "key": "host"}}})
    app["volumeMounts"].append({"name": "theirs", "mountPath": "/bindings/queue"})
    assert variables(unbound(pod, binding())) == ["URL", ROOT, "OWN"]


def test_our_variable_goes_also_where_the_mount_has_gone_or_the_name_is_used_again():
    pod = bound(template(), binding(env=["URL"]))
    app = pod["spec"]["containers"][0]
    del app["volumeMounts"]
    assert paths(bound(pod, binding(env=["URL"])))["app"] == ["/bindings/db"]
    app["env"].append(own := {"name": "URL", "value": "mine"})
    assert unbound(pod, binding()) == template(env=[own])


@pytest.mark.parametrize("seed", range(30))
def test_bindings_never_roll_each_other_and_leave_no_trace(seed):
    draw = random.Random(seed)
    roots = [[], [{"name": ROOT, "value": "/bindings"}], [{"name": ROOT, "value": "/b"}]]
    original = pod = template(env=[{"name": "MINE", "value": "1"}, *draw.choice(roots)])
    present = {}
    for _ in range(12):
        name = draw.choice(["a", "b.c", "d" * 240])
        if draw.random() < 0.3:
            pod = unbound(pod, present.pop(name, binding(name)))
        else:
            chosen = draw.sample(["init", "app", "proxy"], draw.randint(0, 2))
            env = [f"{name[0]}{each}" for each in range(draw.randint(0, 2))]
            present[name] = binding(name, chosen, env)
            pod = bound(pod, present[name])
        assert all(bound(pod, each) == pod for each in present.values())
        assert len(pod["spec"].get("volumes", ())) == len(present)
        assert ROOT in variables(pod) or not paths(pod)["app"]
    for order in itertools.permutations(present.values()):
        left = pod
        for each in order:
            left = unbound(left, each)
        assert left == original


@pytest.mark.parametrize(
    ("selector", "chosen"),
    [
        ({"matchLabels": {"app": "web", "tier": "front"}}, [0]),
        ({"matchExpressions": [{"key": "tier", "operator": "In", "values": ["front", "x"]}]}, [0]),
        ({"matchExpressions": [{"key": "tier", "operator": "NotIn", "values": ["front"]}]}, [1, 2]),
        ({"matchExpressions": [{"key": "app", "operator": "Exists"}]}, [0, 1]),
        (
            {
                "matchLabels": {"app": "web"},
                "matchExpressions": [{"key": "tier", "operator": "DoesNotExist"}],
            },
            [1],
        ),
    ],
)
def test_all_of_a_selector_must_hold(selector, chosen):
    labels = [{"app": "web", "tier": "front"}, {"app": "web"}, {"tier": "back"}]
    wanted = msgspec.convert({"selector": selector}, Workloads)
    workloads = [Object(metadata=Metadata(name="w", labels=each)) for each in labels]
    assert [index for index, each in enumerate(workloads) if wanted.include(each)] == chosen
