"""This module defines the settings of a sub-domain's Services."""

from typing import Annotated, Literal

from msgspec import Meta

from underway.api.meta import Part


class ServiceSettings(Part, frozen=True, kw_only=True):
    """A Service of the sub-domain, in every cluster. A change of it restarts nothing."""

    type: Annotated[
        Literal["ClusterIP", "LoadBalancer", "NodePort"], Meta(description="As for any Service.")
    ] = "ClusterIP"
    annotations: Annotated[
        dict[str, str], Meta(description="Such as those that ask for an internal load balancer.")
    ] = {}
    load_balancer_source_ranges: Annotated[
        tuple[Annotated[str, Meta(pattern=r"^[0-9A-Fa-f.:]+/[0-9]{1,3}$")], ...],
        Meta(
            description="The networks that a load balancer admits. Without any, it admits all.",
            max_length=100,
        ),
    ] = ()
