"""This module generates the CustomResourceDefinitions from the types."""

from typing import Any

from underway import __version__
from underway.api.binding import BINDING
from underway.api.cluster import CLUSTER, CLUSTER_NAME
from underway.api.engine import ENGINE
from underway.api.meta import GROUP, Kind, Object
from underway.api.names import HUB
from underway.api.release import RELEASE
from underway.api.route import ROUTE
from underway.api.schema import Schema, rule, rules, schema_of
from underway.api.settings import MAX_NAME_LENGTH, NAME_FORM, TAKEN_NAMES
from underway.api.subdomain import SUBDOMAIN
from underway.api.topology import TOPOLOGY

WRITTEN_BY_ANNOTATION = f"{GROUP}/version"


def crds() -> list[dict[str, Any]]:
    ready = _condition("Ready", "status")
    why = _condition("Ready", "message")
    return [
        _crd(
            TOPOLOGY,
            {
                "Ready": ready,
                "Subdomains": ".status.ready",
                "Version": ".spec.operatorVersion",
                "Status": why,
            },
        ),
        _subdomain_crd(
            {
                "Ready": ready,
                "Active": ".status.record.active.engine",
                "Partner": ".status.record.partner.engine",
                "Epoch": ".status.record.epoch",
                "Image": ".spec.image",
                "Status": why,
            },
        ),
        _crd(
            ENGINE,
            {
                "Ready": ready,
                "Subdomain": ".spec.subdomain",
                "Phase": ".status.phase",
                "Node": ".status.node",
                "Image": ".spec.image",
            },
        ),
        _crd(
            RELEASE,
            {
                "Version": ".spec.version",
                "Applied": ".status.version",
                "State": _condition("Applied", "reason"),
                "Status": _condition("Applied", "message"),
            },
        ),
        _cluster_crd(
            {
                "Ready": ready,
                "Since": _condition("Ready", "lastTransitionTime"),
                "Gateway": ".status.gateway",
                "Version": ".status.version",
                "Status": why,
            }
        ),
        _binding_crd(
            {
                "Ready": ready,
                "Subdomain": ".spec.subdomain.name",
                "Secret": ".status.binding.name",
                "Status": why,
            }
        ),
    ]


def route_crd() -> dict[str, Any]:
    """Return the Route's CRD, for a cluster that has none. The kind is OpenShift's, so `crds()` lacks it."""
    crd = _crd(
        ROUTE,
        {
            "Host": ".status.ingress[0].host",
            "Admitted": '.status.ingress[0].conditions[?(@.type=="Admitted")].status',
            "Service": ".spec.to.name",
            "TLS": ".spec.tls.termination",
        },
    )
    del crd["spec"]["names"]["categories"]
    _drop_empty_defaults(crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"])
    return crd


def _drop_empty_defaults(schema: Schema) -> None:
    """Remove the empty defaults, which only make reading lenient.

    The API server would fill them in, and then find them invalid.
    """
    if not schema.get("default", True):
        del schema["default"]
    for child in schema.get("properties", {}).values():
        _drop_empty_defaults(child)
    if "items" in schema:
        _drop_empty_defaults(schema["items"])


def _subdomain_crd(columns: dict[str, str]) -> dict[str, Any]:
    crd = _crd(SUBDOMAIN, columns)
    name = "self.metadata.name"
    fits = f"size({name}) <= {MAX_NAME_LENGTH} && {name}.matches('{NAME_FORM}')"
    fits += f" && !{name}.matches('{TAKEN_NAMES}')"
    message = (
        f"the name must be a label of up to {MAX_NAME_LENGTH} characters with a letter first, "
        "no underway- first, and no -e1 or -read last"
    )
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] |= rules(rule(fits, message))
    return crd


def _cluster_crd(columns: dict[str, str]) -> dict[str, Any]:
    crd = _crd(CLUSTER, columns)
    crd["spec"]["names"]["shortNames"] = ["uwc"]
    name = f"self.metadata.name != '{HUB}' && self.metadata.name.matches('{CLUSTER_NAME}')"
    well_named = rule(name, f"the name must be a label of up to 30 characters, other than {HUB}")
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] |= rules(well_named)
    return crd


def _binding_crd(columns: dict[str, str]) -> dict[str, Any]:
    crd = _crd(BINDING, columns)
    crd["metadata"]["labels"] = {"servicebinding.io/provisioned-service": "true"}
    # Kubernetes has a Binding of its own, which wins the plain name.
    crd["spec"]["names"]["shortNames"] = ["uwb"]
    short_name = rule("size(self.metadata.name) <= 245", "the name is too long for its Secret's")
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] |= rules(short_name)
    return crd


def _condition(type_: str, field: str) -> str:
    return f'.status.conditions[?(@.type=="{type_}")].{field}'


def _crd(kind: Kind[Object], columns: dict[str, str]) -> dict[str, Any]:
    group, version = kind.api_version.split("/")
    schema = schema_of(kind.type)
    schema["properties"] |= {
        "apiVersion": {"type": "string"},
        "kind": {"type": "string"},
        "metadata": {"type": "object"},
    }
    schema["required"] = ["spec"]
    printed = [{"name": name, "type": "string", "jsonPath": path} for name, path in columns.items()]
    printed.append({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"})
    # Every sub-domain in the cluster would go with it.
    notes = {WRITTEN_BY_ANNOTATION: __version__, "kustomize.toolkit.fluxcd.io/prune": "disabled"}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.plural}.{group}", "annotations": notes},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {
                "kind": kind.name,
                "plural": kind.plural,
                "singular": kind.name.lower(),
                "categories": ["underway"],
            },
            "versions": [
                {
                    "name": version,
                    "served": True,
                    "storage": True,
                    "subresources": {"status": {}},
                    "additionalPrinterColumns": printed,
                    "schema": {"openAPIV3Schema": schema},
                }
            ],
        },
    }
