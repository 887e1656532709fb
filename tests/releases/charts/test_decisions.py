import base64
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.releases.charts import made
from underway.api import ChartTarget, Metadata
from underway.core import Refused
from underway.core.kube import Secret, Workload
from underway.core.yaml import merged, write_values
from underway.releases.charts.impl.change import Change, new_chart, plan_change
from underway.releases.charts.impl.jobs import HelmJob
from underway.releases.charts.impl.packaged import version_inside
from underway.releases.charts.impl.redaction import values_in, without_values
from underway.releases.charts.impl.releases import HelmRelease, unpack
from underway.releases.charts.impl.situation import Baseline, Situation, difference, obstacle, owner
from underway.releases.charts.impl.values import read_values
from underway.releases.charts.impl.verdict import Progress, judge
from underway.releases.charts.impl.workloads import unready
from underway.releases.controllers import UNMANAGED, HelmChart, HelmChartConfig, Installed

THEN = datetime(2030, 1, 1, tzinfo=UTC)
BASELINE = Baseline(version="2.0.0", attempt="1", began=THEN, revision=1, job="old")
OLD = HelmRelease(name="app", namespace="apps", revision=1, status="deployed", version="1.0.0", last_good=1)
NEW = replace(OLD, revision=2, version="v2.0.0")
KEYS = st.text(max_size=20)
VALUES = st.dictionaries(
    KEYS,
    st.recursive(
        st.none()
        | st.booleans()
        | st.integers(-(2**63), 2**63)
        | st.text()
        | st.sampled_from(["y", "1e3", "010", "\x85"]),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
        max_leaves=6,
    ),
    max_size=3,
)


def chart(namespace="apps", metadata=None, **spec):
    metadata = {"name": "app", "namespace": namespace} | (metadata or {})
    return msgspec.convert({"metadata": metadata, "spec": spec}, HelmChart)


def job(end=None, **metadata):
    manifest = made.job("app", "apps", "2.0.0") | ({"status": made.job_status(end, THEN)} if end else {})
    manifest["metadata"] |= metadata
    return msgspec.convert(manifest, HelmJob)


def situation(present, release=OLD, namesakes=(), **target):
    target = ChartTarget(chart="app", **{"version": "2.0.0", "repository": made.REPOSITORY} | target)
    return Situation(target, release, present, None, namesakes)


def secrets(name, data):
    return {name: msgspec.convert({"metadata": {"name": name}, "data": data}, Secret)}


def our_values(found, held=None):
    secret = plan_change(found, held or {}).secret
    return read_values(secret["data"]["values.yaml"].decode(), "it") if secret else {}


def test_maps_merge_and_the_rest_replaces():
    weak = {"map": {"a": 1, "b": 1}, "list": [1, 2], "null": {"a": 1}, "scalar": 1}
    strong = {"map": {"b": 2}, "list": [3], "null": None, "scalar": {"a": 1}}
    assert merged(weak, strong) == strong | {"map": {"a": 1, "b": 2}}


@given(VALUES)
def test_values_are_read_as_they_were_written(values):
    assert read_values(write_values(values), "a test") == values
    assert read_values(f"# Not JSON.\n{write_values(values)}", "a test") == values


def test_users_values_are_read_as_helm_reads_them():
    text = "on: a\nm: {n: b}\ndefaultMode: 0644\n---\nm: {pin: 01234567}"
    assert read_values(text, "it") == {"true": "a", "m": {"false": "b", "pin": 0o1234567}, "defaultMode": 420}


@pytest.mark.parametrize("text", ["a: 'sesame", "a: !sesame b", "sesame", "a: *sesame", "a: sesame: b"])
def test_values_that_cannot_be_read_are_not_quoted(text):
    with pytest.raises(Refused, match="Secret s: line") as caught:
        read_values(text, "Secret s")
    assert "sesame" not in str(caught.value)


def test_a_log_shows_no_login():
    assert without_values("not in http://me:p@ss@host/a@b", []) == "not in http://***@host/a@b"


def test_a_log_shows_no_value():
    values = {"a": [{"b": "opensesame"}], "pin": 48151623, "key": "first line\nsecond line", "n": 2}
    encoded = base64.b64encode(b"opensesame").decode()
    log = f"line 1: opensesame {encoded} 48151623 second line --set-string x=abc --set 'y=a b' end"
    assert without_values(log, [values]) == "line 1: *** *** *** *** --set-string *** --set *** end"


@pytest.mark.parametrize(
    ("encoded", "problem"),
    [
        (made.packed(bytes(33 << 20)), "more than 32 MiB"),
        (made.packed(b"abc")[:-8], "cut short"),
        ("a", "base64"),
    ],
    ids=["bomb", "short", "text"],
)
def test_unpacking_is_bounded(encoded, problem):
    with pytest.raises(Refused, match=problem):
        unpack(encoded)


def test_a_charts_version_is_its_own_and_text():
    assert version_inside(made.chart_content("1.10")) == "1.10"
    with pytest.raises(Refused, match="no chart"):
        version_inside(made.packed(b"no archive").decode())


@pytest.mark.parametrize(
    ("progress", "minutes", "words"),
    [
        ({"release": OLD, "job": None}, 2, "no Job"),
        ({"release": OLD, "job": job("Failed", uid="old")}, 2, "no Job"),
        ({"release": NEW, "job": job("Complete", deletionTimestamp="now")}, 20, "no Job"),
        ({"release": OLD, "job": job()}, 5, "repository answers"),
        (
            {"release": replace(NEW, status="pending-upgrade"), "job": job()},
            20,
            "helm rollback app 1 -n apps",
        ),
        ({"release": replace(NEW, revision=1), "job": job("Complete")}, 1, "revision 1"),
        ({"release": NEW, "job": job("Complete"), "unready": ["no pods"]}, 10, "no pods"),
    ],
)
def test_every_wait_ends(progress, minutes, words):
    progress, deadline = Progress(asked="2.0.0", **progress), THEN + timedelta(minutes=minutes)
    assert judge(BASELINE, progress, deadline - timedelta(seconds=1)).state == "InProgress"
    outcome = judge(BASELINE, progress, deadline)
    assert outcome.state == "Failed"
    assert words in outcome.message


@pytest.mark.parametrize("present", [None, job()])
def test_a_job_that_may_still_upgrade_comes_with_the_command_that_stops_it(present):
    progress = Progress(asked="2.0.0", release=OLD, job=present, stop_command="stop")
    assert judge(BASELINE, progress, THEN + timedelta(minutes=5)).message.endswith("run `stop`")


@pytest.mark.parametrize(
    ("status", "description", "end", "state"),
    [
        ("pending-upgrade", "Preparing upgrade", None, "InProgress"),
        ("failed", "Interrupted while pending-upgrade", None, "InProgress"),
        ("failed", 'Upgrade "app" failed: no', None, "Failed"),
        ("failed", "Interrupted while pending-upgrade", "Failed", "Failed"),
        ("pending-upgrade", "Preparing upgrade", "Failed", "Failed"),
    ],
)
def test_an_interrupted_helm_may_recover_while_its_job_runs(status, description, end, state):
    release = replace(NEW, status=status, description=description, last_failed=2)
    assert judge(BASELINE, Progress(asked="2.0.0", release=release, job=job(end)), THEN).state == state


def test_a_missing_job_comes_with_the_controllers_complaint():
    progress = Progress(asked="2.0.0", release=OLD, job=None, complaint="no such Secret")
    assert "no such Secret" in judge(BASELINE, progress, THEN + timedelta(minutes=2)).message


def test_a_helm_chart_that_was_set_back_is_a_failure():
    assert "someone else" in judge(BASELINE, Progress(asked="1.0.0", release=OLD, job=None), THEN).message


@pytest.mark.parametrize(
    ("kind", "spec", "status", "lack"),
    [
        ("Deployment", {}, {"observedGeneration": 1}, "not begun"),
        ("Deployment", {}, {"replicas": 1, "availableReplicas": 1}, "updated 0 of 1"),
        ("Deployment", {}, {"replicas": 2, "updatedReplicas": 1, "availableReplicas": 1}, "old pods"),
        ("Deployment", {}, {"replicas": 1, "updatedReplicas": 1, "availableReplicas": 1}, None),
        (
            "DaemonSet",
            {},
            {"desiredNumberScheduled": 3, "updatedNumberScheduled": 3},
            "0 of 3 pods available",
        ),
        ("DaemonSet", {}, {}, None),
        ("StatefulSet", {}, {"availableReplicas": 1}, "updated 0 of 1"),
        ("StatefulSet", {"updateStrategy": {"type": "OnDelete"}}, {"availableReplicas": 1}, None),
        (
            "StatefulSet",
            {"updateStrategy": {"rollingUpdate": {"partition": 1}}},
            {"availableReplicas": 1},
            None,
        ),
    ],
)
def test_rollouts(kind, spec, status, lack):
    notes = {"meta.helm.sh/release-name": "app", "meta.helm.sh/release-namespace": "apps"}
    metadata = {"name": "w", "generation": 2, "annotations": notes}
    manifest = {"metadata": metadata, "spec": spec, "status": {"observedGeneration": 2} | status}
    workloads = [(kind, msgspec.convert(manifest, Workload))]
    assert [lack in each for each in unready(workloads, OLD)] == ([True] if lack else [])
    assert unready(workloads, replace(OLD, namespace="other")) == []


OF_AN_ADDON = {
    "objectset.rio.cattle.io/owner-gvk": "k3s.cattle.io/v1, Kind=Addon",
    "objectset.rio.cattle.io/owner-name": "app-file",
}


@pytest.mark.parametrize(
    ("found", "words"),
    [
        (situation(chart("kube-system", metadata={"deletionTimestamp": "now"})), "being deleted"),
        (situation(chart("kube-system", metadata={"annotations": OF_AN_ADDON})), "the Addon app-file"),
        (situation(chart()), "serve only kube-system"),
        (situation(chart("kube-system", metadata={"annotations": {UNMANAGED: ""}})), "no controller acts"),
        (situation(None, namesakes=[chart("kube-system", targetNamespace="other")]), "release in other"),
        (situation(None, replace(OLD, status="failed", last_good=0)), "no good revision"),
        (situation(None, version="1.10"), "for a range"),
        (situation(None, version="v2-rc.1.2"), "for a range"),
    ],
)
def test_obstacles(found, words):
    assert words in obstacle(found, Installed(None, helm_controller=False, executors=True))


def test_an_owner_must_be_alone_and_use_secrets():
    with pytest.raises(Refused, match="claim the same release"):
        owner([chart(), chart("kube-system", targetNamespace="apps")], "apps")
    with pytest.raises(Refused, match="ConfigMaps"):
        owner([chart(driver="configmap")], None)


def test_a_new_helm_chart_has_no_owner():
    assert new_chart("app", Change({}), BASELINE)["metadata"].keys() == {"name", "namespace", "annotations"}


@pytest.mark.parametrize("source", [{"chart": "app", "repo": "https://a"}, {"chart": "oci://a/app"}])
def test_a_helm_charts_repository_serves_where_the_manifest_has_none(source):
    assert not source.keys() & plan_change(situation(chart(**source), repository=None), {}).spec.keys()


def test_values_set_with_helm_since_the_adoption_are_kept():
    ours = [{"name": "underway-values-app-a", "keys": ["values.yaml"]}]
    found = situation(chart("kube-system", valuesSecrets=ours), replace(OLD, values={"by": "hand"}))
    secret = plan_change(found, {}).secret
    assert secret["metadata"]["name"] == "underway-values-app-b"
    assert read_values(secret["data"]["values.yaml"].decode(), "it") == {"by": "hand"}


IN_RELEASE = {"a": {"b": 1, "c.d": [2]}, "password": "opensesame"}
THEIRS = [{"name": "s", "keys": ["k"]}]


@pytest.mark.parametrize(
    ("spec", "kept"),
    [
        ({"valuesContent": "# none yet"}, IN_RELEASE),
        ({"valuesContent": "{}"}, IN_RELEASE),
        ({"valuesContent": "a: {b: 5}"}, {"a": {"c.d": [2]}, "password": "opensesame"}),
        ({"values": {"a": None}}, {"password": "opensesame"}),
        ({"set": {"a.c\\.d[0]": 2}, "valuesSecrets": THEIRS}, {"a": {"b": 1}}),
        ({"valuesSecrets": [{"name": "optional", "keys": ["k"], "ignoreUpdates": True}]}, IN_RELEASE),
    ],
)
def test_a_releases_values_that_no_source_states_are_kept(spec, kept):
    found = situation(chart("kube-system", **spec), replace(OLD, values=IN_RELEASE), values={"x": 1})
    assert our_values(found, secrets("s", {"k": b"password: other"})) == kept | {"x": 1}


def test_what_a_config_states_is_not_copied_and_a_lost_secret_is_named():
    manifest = {"metadata": {"name": "app"}, "spec": {"values": {"a": 1}, "valuesSecrets": THEIRS}}
    config = msgspec.convert(manifest, HelmChartConfig)
    found = replace(situation(None, replace(OLD, values=IN_RELEASE)), config=config)
    assert our_values(found, secrets("s", {"k": b"password: other"})) == {}
    with pytest.raises(Refused, match=r"Secret s, .* is gone"):
        our_values(found)


@pytest.mark.parametrize(("release", "kept"), [(replace(NEW, values={"tag": "typo"}), True), (OLD, False)])
def test_a_failed_upgrades_values_stay_only_while_helm_has_them_deployed(release, kept):
    ours = {"name": "underway-values-app-a", "keys": ["values.yaml"]}
    notes = {"annotations": BASELINE.annotation()}
    present = chart("kube-system", notes, valuesContent="tag: good", valuesSecrets=[ours])
    held = secrets(ours["name"], {"values.yaml": b"tag: typo", "before.yaml": b"{}"})
    assert our_values(situation(present, release, version="2.0.1"), held) == ({"tag": "typo"} if kept else {})


def test_outside_kube_system_only_the_manifests_values_go_into_the_helm_chart():
    release, values = replace(OLD, values={"a": {"b": True, "c": 1}}), {"a": {"c": 2}}
    change = plan_change(situation(chart(valuesContent="a: {b: y}"), release, values=values), {})
    assert read_values(change.spec["valuesContent"], "it") == {"a": {"b": True, "c": 2}}
    assert not change.secret
    with pytest.raises(Refused, match="would override"):
        plan_change(situation(chart(valuesSecrets=THEIRS), values=values), secrets("s", {"k": b"a: {c: 1}"}))


@pytest.mark.parametrize(("content", "values"), [("{}", {"a": {"b": 2}}), ("a: {b: 1}", {})])
def test_outside_kube_system_the_keys_that_would_be_lost_are_named(content, values):
    release = replace(OLD, values=IN_RELEASE)
    with pytest.raises(Refused, match=r"would drop them; add them to the HelmChart: a\.c\.d, password$"):
        plan_change(situation(chart(valuesContent=content), release, values=values), {})
    assert "valuesContent" not in plan_change(situation(chart(valuesContent="{}"), release), {}).spec


def test_a_helm_chart_gets_the_access_that_it_lacks_from_the_charts_secret():
    name = "underway-repository-app"

    def access(present, data):
        spec = plan_change(situation(present), secrets(name, data)).spec
        return {key: spec[key] for key in ("authSecret", "dockerRegistrySecret", "repoCA") if key in spec}

    basic = {"username": b"me", "password": b"sesame", "ca.crt": b"pem"}
    assert access(None, basic) == {"authSecret": {"name": name}, "repoCA": "pem"}
    assert access(None, {".dockerconfigjson": b"{}"}) == {"dockerRegistrySecret": {"name": name}}
    assert access(chart(authSecret={"name": "mine"}, repoCA="mine"), basic) == {}
    with pytest.raises(Refused, match="needs username and password"):
        access(None, {"password": b"sesame"})


@pytest.mark.parametrize(
    ("value", "printed"),
    [
        (48151623, "4.8151623e+07"),
        (48151623, base64.b64encode(b"4.8151623e+07").decode()),
        ("48151623", "4.8151623e+07"),
        (1200000, "1.2e+06"),
        (12345678901234567890, "1.2345678901234567e+19"),
        (12345678901234567890, "12345678901234567000"),
        (0.00001234, "0.00001234"),
        (4815.0, "4815"),
        (481, "481"),
        (7, "7"),
        ("x", "x"),
        ("a!", "a!"),
        ("a!", "YSE="),
        ('a"', 'a\\"'),
        ("*", "*"),
        ('sé"same', 'sé\\"same'),
        ("a<b&c", "a\\u003cb\\u0026c"),
        ("it's me", "it''s me"),
        ("p@ss word", "p%40ss+word"),
    ],
)
def test_a_value_is_hidden_in_each_form_that_helm_prints(value, printed):
    assert without_values(f"bad ({printed})", [{"a": value}]) == "bad (***)"


def test_a_short_value_is_hidden_only_where_it_is_a_word_of_its_own():
    log = 'chart 1.2.1 on v1: "art" is 1, not 12; pin=art_1.'
    expected = 'chart 1.2.1 on v1: "***" is ***, not 12; pin=***_***.'
    assert without_values(log, [{"pin": "art", "n": 1, "none": ""}]) == expected


@pytest.mark.parametrize("password", ["abc", "#opensesame", "open: sesame", "{}"])
def test_a_password_is_hidden_whatever_it_would_mean_as_yaml(password):
    secret = Secret(metadata=Metadata(name="login"), data={"password": password.encode()})
    assert without_values(f"bad ({password})", values_in([secret])) == "bad (***)"


@pytest.mark.parametrize(
    ("wanted", "held", "keys"),
    [
        ({"a": {"b": 1}, "gone": None, "map": {}}, {"a": {"b": 1.0, "c": 2}}, ""),
        ({"big": 2**63 + 1}, {"big": float(2**63)}, ""),
        ({"a": {"b": 1, "c": 2}}, {"a": {"b": True, "c": 2}}, "a.b"),
        ({"a": [{"b": 1}]}, {"a": [{"b": 1}, {"b": 2}]}, "a"),
        ({"a": None, "b": {"c": 1}}, {"a": 1}, "a, b.c"),
    ],
)
def test_a_release_at_the_version_differs_by_the_keys_that_it_lacks(wanted, held, keys):
    found = difference(replace(NEW, values=held), ChartTarget(chart="app", version="2.0.0", values=wanted))
    assert found == (keys and f"it has other values for {keys}")


def test_values_that_something_stronger_would_override_are_refused():
    values, release = {"a": {"b": 2, "c": 2}}, replace(OLD, values={"a": {"b": 1, "c": 2}})
    config = msgspec.convert(
        {"metadata": {"name": "app"}, "spec": {"values": release.values}}, HelmChartConfig
    )
    for found in (
        replace(situation(None, release, values=values), config=config),
        situation(chart("kube-system", set={"a.b": 1, "a.c": 2}), release, values=values),
    ):
        with pytest.raises(Refused, match=r"override the manifest's values for a\.b;"):
            plan_change(found, {})
