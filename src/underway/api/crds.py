"""The CustomResourceDefinitions, generated from the types."""

from typing import Any

from underway import __version__
from underway.api.engine import ENGINE
from underway.api.meta import GROUP, VERSION, Kind, Object
from underway.api.schema import schema_of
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
        _crd(
            SUBDOMAIN,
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
    ]


def _condition(type_: str, field: str) -> str:
    return f'.status.conditions[?(@.type=="{type_}")].{field}'


def _crd(kind: Kind[Object], columns: dict[str, str]) -> dict[str, Any]:
    schema = schema_of(kind.type)
    schema["properties"] |= {
        "apiVersion": {"type": "string"},
        "kind": {"type": "string"},
        "metadata": {"type": "object"},
    }
    schema["required"] = ["spec"]
    printed = [{"name": name, "type": "string", "jsonPath": path} for name, path in columns.items()]
    printed.append({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"})
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.plural}.{GROUP}", "annotations": {WRITTEN_BY_ANNOTATION: __version__}},
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {
                "kind": kind.name,
                "plural": kind.plural,
                "singular": kind.name.lower(),
                "categories": ["underway"],
            },
            "versions": [
                {
                    "name": VERSION,
                    "served": True,
                    "storage": True,
                    "subresources": {"status": {}},
                    "additionalPrinterColumns": printed,
                    "schema": {"openAPIV3Schema": schema},
                }
            ],
        },
    }
