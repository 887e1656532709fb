"""Files as people save them."""

import json

import pytest
import yaml

from tests.ingress.routes.certificates import certificate, key
from underway.core import Refused
from underway.ingress.routes import admit_all, read_objects

ROUTE = """\
apiVersion: route.openshift.io/v1
kind: Route
metadata:
  name: web
  creationTimestamp: null
spec:
  host: www.example.com
  to: {name: web}
  tls: {termination: edge, externalCertificate: {name: tls}}
status:
  ingress: null
"""
OTHERS = [
    {"kind": "Service", "metadata": {"name": "web"}, "spec": {"ports": [{"port": 80}]}},
    {"apiVersion": "serving.knative.dev/v1", "kind": "Route", "metadata": {"name": "web"}},
    {"kind": "Deployment"},
    {
        "kind": "EndpointSliceList",
        "items": [
            {
                "metadata": {"name": "web-1", "labels": {"kubernetes.io/service-name": "web"}},
                "endpoints": [{"addresses": ["10.0.0.1"]}],
                "ports": [{"port": 80}],
            }
        ],
    },
    {
        "kind": "Secret",
        "metadata": {"name": "tls"},
        "type": "kubernetes.io/tls",
        "stringData": {"tls.crt": certificate("leaf"), "tls.key": key("leaf")},
    },
]
ALL = [yaml.safe_load(ROUTE), *OTHERS]
YAML = f"---\n{ROUTE}---\n# Nothing.\n---\n{yaml.safe_dump_all(OTHERS)}"
FORMS = {
    "documents": YAML.encode(),
    "notepad": YAML.replace("\n", "\r\n").encode("utf-8-sig"),
    "powershell": YAML.encode("utf-16"),
    "piped": json.dumps({"kind": "List", "items": ALL}, indent="\t").encode(),
    "list.json": json.dumps({"kind": "List", "items": ALL}, indent="\t").encode(),
    "jq.json": "\n".join(map(json.dumps, ALL)).encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_routing(form, tmp_path):
    (tmp_path / form).write_bytes(FORMS[form])
    routing, (verdict,) = admit_all(read_objects(tmp_path / form), {})
    served = routing.routes["default:web"]
    assert (served.weights, served.private_key) == ({"default/web": 100}, key("leaf"))
    assert verdict.split == {"web": 1}


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (ROUTE.replace("host:", "hots:"), "document 1, Route 'web': spec has no field 'hots'"),
        (ROUTE.replace("{name: web}", "{weight: a}"), "at `spec.to.weight`"),
        (ROUTE.replace("creationTimestamp: null", "annotations: {a: true}"), "put the value in quotes"),
        (ROUTE.replace("  to:", "\tto:"), "line 8, column 1"),
        (ROUTE + ROUTE, "line 12: 'apiVersion' is given twice"),
        (f"{ROUTE}---\n{ROUTE}", "document 2: Route 'default/web' is given twice"),
        ("kind: List\nitems: [a]", "document 1, item 1 is not a Kubernetes object"),
        (ROUTE.replace("kind: Route", "kind: route"), "has no kind 'route'"),
        ("kind: Route", "missing required field `metadata`"),
        ("key: hidden: a", "line 1"),
        ("key: !!int hidden", "does not fit its tag"),
        ("[" * 5000, "nest"),
        (ROUTE.replace("  tls:", "tls:"), "the top level has no field 'tls'"),
        (
            ROUTE.replace("creationTimestamp: null", "annotation: {a: b}"),
            "metadata has no field 'annotation'",
        ),
        ("", "it has no Route"),
        (ROUTE.replace("route.", "routes."), "kinds skipped: Route (routes.openshift.io/v1)"),
        (ROUTE.replace("io/v1", "io/v2"), "apiVersion is 'route.openshift.io/v2'"),
        ("{apiVersion: v1, kind: Template, objects: []}", "kinds skipped: Template (v1)"),
    ],
    ids=range(18),
)
def test_a_mistake_is_refused_with_its_place(text, problem, tmp_path):
    (tmp_path / "f").write_text(text)
    with pytest.raises(Refused) as refusal:
        read_objects(tmp_path / "f")
    assert problem in str(refusal.value)
    assert "hidden" not in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ('{"kind": "Route",\n"key": hidden}', "it is not JSON: .* line 2"),
        ("[" * 500_000, "nested too deeply"),
    ],
    ids=range(2),
)
def test_a_mistake_in_json_is_refused_as_such(text, problem, tmp_path):
    (tmp_path / "f.json").write_text(text)
    with pytest.raises(Refused, match=problem) as refusal:
        read_objects(tmp_path / "f.json")
    assert "hidden" not in str(refusal.value)


def test_an_allowlist_with_no_value_is_an_empty_one(tmp_path):
    notes = "annotations:\n    haproxy.router.openshift.io/ip_allowlist:"
    (tmp_path / "f").write_text(ROUTE.replace("creationTimestamp: null", notes))
    _, (verdict,) = admit_all(read_objects(tmp_path / "f"), {})
    assert "ip_allowlist: it is empty" in verdict.message
