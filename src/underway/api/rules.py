"""This module builds what a CRD's schema can ask of the API server beyond plain JSON schema."""

from typing import Any


def rule(expression: str, message: str, field: str | None = None) -> dict[str, str]:
    """Return a validation rule for the API server."""
    return {"rule": expression, "message": message} | ({"fieldPath": field} if field else {})


def rules(*each: dict[str, str]) -> dict[str, object]:
    return {"x-kubernetes-validations": list(each)}


def keyed_by(*keys: str) -> dict[str, Any]:
    """Return the schema keywords for a list whose items are told apart by those fields."""
    return {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": list(keys)}
