"""This module defines the compute resources of a container."""

from collections.abc import Mapping
from typing import Annotated, Any

from msgspec import Meta

from underway.api.meta import Part

QUANTITY = r"^[0-9]+(\.[0-9]+)?(m|k|M|G|T|P|Ki|Mi|Gi|Ti|Pi)?$"
Quantities = dict[str, Annotated[str, Meta(pattern=QUANTITY, max_length=32)]]

DEFAULT_REQUESTS = {"cpu": "100m", "memory": "128Mi"}
"""An engine that requests nothing is the first to be starved or evicted on a busy node."""


class Resources(Part, frozen=True, kw_only=True):
    """Compute resources, as for any container."""

    requests: Annotated[
        Quantities,
        Meta(
            description="What it is sure to get. With neither a request nor a limit for it, an engine's"
            " cpu is {cpu} and memory {memory}.".format_map(DEFAULT_REQUESTS)
        ),
    ] = {}
    limits: Annotated[Quantities, Meta(description="What it may use at most.")] = {}


def with_default_requests(
    resources: Mapping[str, Any],
    of_pod: Mapping[str, Any] = {},
    defaults: Mapping[str, str] = DEFAULT_REQUESTS,
) -> dict[str, Any]:
    """Return a container's resources, with default requests for those that are not named.

    A resource that the pod is given as a whole needs no default either.
    """
    given = [each.get(kind) or {} for each in (resources, of_pod) for kind in ("requests", "limits")]
    named = {name for amounts in given for name in amounts}
    requests = {name: amount for name, amount in defaults.items() if name not in named} | given[0]
    return {**resources, "requests": requests} if requests else dict(resources)
