"""This module makes JSON schemas of our types, in the flat form and with the rules that a CRD takes."""

from typing import Any

import msgspec

Schema = dict[str, Any]


def schema_of(type_: object) -> Schema:
    """Return msgspec's schema, with references inlined and optional values collapsed."""
    (root,), components = msgspec.json.schema_components([type_], ref_template="{name}")
    return _flatten(root, components)


def _flatten(node: Schema, components: dict[str, Schema]) -> Schema:
    node = dict(node)
    if node.get("anyOf") == [{"type": "integer"}, {"type": "string"}]:
        node["x-kubernetes-int-or-string"] = True
    elif "anyOf" in node:
        (present,) = (choice for choice in node.pop("anyOf") if choice.get("type") != "null")
        node = _flatten(present, components) | node
    elif "$ref" in node:
        node = _flatten(components[node.pop("$ref")], components) | node
    elif "properties" in node:
        node["properties"] = {name: _flatten(child, components) for name, child in node["properties"].items()}
    elif "enum" in node:
        node["type"] = "string"
    else:
        node |= {
            key: _flatten(node[key], components) for key in ("items", "additionalProperties") if key in node
        }
    node.pop("title", None)
    if node.get("required") == []:
        del node["required"]
    if node.get("default", "") is None:
        del node["default"]
    return node


def rule(expression: str, message: str, field: str | None = None) -> dict[str, str]:
    """Return a validation rule for the API server."""
    return {"rule": expression, "message": message} | ({"fieldPath": field} if field else {})


def rules(*each: dict[str, str]) -> dict[str, object]:
    return {"x-kubernetes-validations": list(each)}


def keyed_by(*keys: str) -> dict[str, Any]:
    """Return the schema keywords for a list whose items are told apart by those fields."""
    return {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": list(keys)}
