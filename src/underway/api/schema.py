"""This module makes JSON schemas of Underway's types, in the flat form that a CRD requires."""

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
