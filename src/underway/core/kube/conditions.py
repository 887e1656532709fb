"""Kubernetes states the conditions of all its kinds in this form."""

from collections.abc import Iterable

from underway.api import Part


class Cause(Part, frozen=True, kw_only=True):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""


def true_condition(conditions: Iterable[Cause], *types: str) -> Cause | None:
    """Returns the first condition of these types that holds."""
    return next((each for each in conditions if each.type in types and each.status == "True"), None)
