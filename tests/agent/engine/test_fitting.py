"""What a sub-domain's `pod` and the cluster's own facts make of an engine's pod."""

import msgspec
import pytest

from tests.agent.engine.test_children import ANYWHERE, SPEC, engine
from underway.agent.engine.impl import children, users
from underway.agent.engine.impl.children import Local
from underway.agent.engine.impl.placeholders import placeholder_job
from underway.api import Metadata, Object, OwnPodSettings, PodSettings, PullSecret, Unparsed
from underway.core.kube import Container, Own, Pod, fitted
from underway.drivers import all_drivers

ASSIGNED = {"runAsUser": 1000680000, "fsGroup": 1000680001}


def postgres(image="postgres:17.10", **pod):
    return engine({"subdomain": "s1", "driver": "postgres", "image": image, "pod": pod})


def sets(of, **local):
    return children.stateful_sets(of, all_drivers()[of.spec.driver], ANYWHERE, Local(**local))


def template(of, **local):
    return sets(of, **local)["s1-e1"]["spec"]["template"]


@pytest.mark.parametrize(
    ("of", "local", "ids"),
    [
        pytest.param(postgres(), {}, (999, 999, 999), id="the image's"),
        pytest.param(
            postgres("postgres:17-alpine"), {"volume_user": 999}, (999, 999, 999), id="the volume's"
        ),
        pytest.param(
            postgres(securityContext={"runAsUser": 26}), {"volume_user": 999}, (26, 26, 26), id="asked"
        ),
        pytest.param(postgres(securityContext={"fsGroup": 5}), {}, (999, 999, 5), id="a group alone"),
        pytest.param(
            postgres(),
            {"volume_user": 1000680000, "own_ids": ASSIGNED},
            (1000680000, 1000680000, 1000680001),
            id="assigned",
        ),
        pytest.param(
            postgres(), {"volume_user": 70, "own_ids": ASSIGNED}, (70, 70, 70), id="assigned too late"
        ),
    ],
)
def test_whom_it_runs_as_and_that_the_user_has_a_name(of, local, ids):
    pod = template(of, **local)
    assert tuple(pod["spec"]["securityContext"][key] for key in ("runAsUser", "runAsGroup", "fsGroup")) == ids
    assert pod["metadata"]["annotations"]["underway.dev/passwd"].startswith(f"postgres:x:{ids[0]}:{ids[1]}:")


def test_a_volume_of_an_earlier_version_keeps_the_user_that_runs_on_it():
    running = msgspec.convert(
        {"metadata": {"name": "p"}, "spec": {"securityContext": {"runAsUser": 70}}}, Pod
    )
    assert users.user_of_unmarked_volume(postgres(), running, 999) == 70
    assert users.user_of_unmarked_volume(postgres(), None, 999) == 999
    assert users.user_of_new_volume(postgres(), ASSIGNED, 999) == 1000680000


@pytest.mark.parametrize(
    ("image", "path"),
    [("postgres:17", "/var/lib/postgresql/data"), ("postgres:18.0-alpine", "/var/lib/postgresql")],
)
def test_the_volume_is_where_the_image_has_its_own(image, path):
    assert template(postgres(image))["spec"]["containers"][0]["volumeMounts"][0]["mountPath"] == path


@pytest.mark.parametrize(
    "pod", [{"labels": {"a": "b"}}, {"annotations": {"a": "b"}}, {"priorityClassName": "a"}]
)
def test_a_setting_gives_new_pods_and_a_fact_of_the_cluster_does_not(pod):
    def digest(of, **local):
        return sets(of, **local)["s1-e1"]["metadata"]["annotations"]["underway.dev/template"]

    assert digest(postgres(**pod)) != digest(postgres())
    assert digest(postgres(), volume_user=5, pull_secrets=[PullSecret(name="a")]) == digest(postgres())


def test_the_users_affinity_joins_ours_and_a_mesh_can_be_asked_back_in():
    near = {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1}]}}
    pod = template(postgres(affinity=near, labels={"sidecar.istio.io/inject": "true"}))
    terms = pod["spec"]["affinity"]["podAntiAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"]
    assert [each["weight"] for each in terms] == [100, 1]
    assert pod["metadata"]["labels"]["sidecar.istio.io/inject"] == "true"
    assert template(postgres())["metadata"]["labels"]["sidecar.istio.io/inject"] == "false"


def test_a_companion_is_placed_as_the_main_pod_and_gets_no_sidecar():
    pod = {"nodeSelector": {"pool": "db"}, "sidecars": [{"name": "logs", "image": "logs:1"}]}
    made = {name: each["spec"]["template"] for name, each in sets(engine(SPEC | {"pod": pod})).items()}
    assert [each["spec"]["nodeSelector"] for each in made.values()] == [{"pool": "db"}] * 2
    assert [len(each["spec"]["containers"]) for each in made.values()] == [1, 3]
    main = msgspec.convert({"metadata": made["s1-e1"]["metadata"] | {"name": "p"}}, Pod)
    assert children.own_containers(main) == ["main", "sidecar"]


def test_new_pull_secrets_replace_only_the_clusters_own():
    (made,) = sets(postgres(), pull_secrets=[PullSecret(name="old")]).values()
    made["spec"]["template"]["spec"]["imagePullSecrets"].insert(0, {"name": "theirs"})
    change = children.new_pull_secrets(msgspec.convert(made, Unparsed), [PullSecret(name="new")])
    assert change["spec"]["template"]["spec"] == {"imagePullSecrets": [{"name": "theirs"}, {"name": "new"}]}


def test_a_placeholder_asks_for_what_the_engine_would_and_is_not_taken_for_it():
    sidecar = {"name": "logs", "image": "logs:1", "resources": {"requests": {"cpu": "1"}}}
    of = postgres(sidecars=[sidecar], priorityClassName="high", nodeSelector={"pool": "db"})
    agent = Object(metadata=Metadata(name="underway-agent"))
    job = placeholder_job("s1-e1", of.spec, all_drivers()["postgres"], Own(Container(image="ours")), agent)
    pod, real = job["spec"]["template"], template(of)["spec"]
    assert [each["resources"] for each in pod["spec"]["containers"]] == [
        each["resources"] for each in real["containers"]
    ]
    assert all(pod["spec"][key] == real[key] for key in ("priorityClassName", "nodeSelector", "affinity"))
    assert "underway.dev/engine" not in pod["metadata"]["labels"] and "volumes" not in pod["spec"]


def test_a_node_must_meet_the_affinity_of_the_template_and_that_of_the_settings():
    def required(*terms):
        found = [{"matchExpressions": [{"key": key, "operator": "Exists"} for key in each]} for each in terms]
        return {
            "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": found}}
        }

    own = {"spec": {"containers": [{}], "affinity": required("a", "b")}}
    assert fitted(own, PodSettings(affinity=required("c")))["spec"]["affinity"] == required("ac", "bc")


def test_an_image_that_is_not_ours_gets_none_of_the_operators_secrets():
    plain, secret = {"name": "A", "value": "a"}, {"name": "B", "valueFrom": {"secretKeyRef": {}}}
    given = {"pod": {"env": [plain, secret], "volumes": [{"name": "v"}], "volumeMounts": [{"name": "v"}]}}
    own = Own(Container(), msgspec.convert(given, OwnPodSettings)).without_secrets()
    assert own.fitted({}, {"containers": [{}]}, ends=True)["spec"] == {
        "containers": [{"resources": {}, "env": [plain]}]
    }
