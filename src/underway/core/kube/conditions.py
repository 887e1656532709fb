"""This module reads conditions, which have the same form in all of Kubernetes' kinds."""

from collections.abc import Iterable

from underway.api import Part


class Cause(Part, frozen=True, kw_only=True):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""


def true_condition(conditions: Iterable[Cause], *types: str) -> Cause | None:
    """Return the first condition of these types that is true."""
    return next((each for each in conditions if each.type in types and each.status == "True"), None)
