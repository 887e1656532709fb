"""This module defines what users may add to the pods that Underway makes. The names are Kubernetes' own.

A field that is added here reaches the pod's spec under its own name, with no other change.
"""

from typing import Annotated, Any, Literal

from msgspec import Meta

from underway.api.meta import Part
from underway.api.resources import Resources

_KEPT_WHOLE = {"x-kubernetes-preserve-unknown-fields": True}
_Whole = Annotated[dict[str, Any], Meta(extra_json_schema=_KEPT_WHOLE)]
_Named = Annotated[dict[str, Any], Meta(extra_json_schema=_KEPT_WHOLE | {"required": ["name"]})]
_Container = Annotated[dict[str, Any], Meta(extra_json_schema=_KEPT_WHOLE | {"required": ["name", "image"]})]


class Toleration(Part, frozen=True, kw_only=True):
    """A taint that does not keep the pod away."""

    key: Annotated[str | None, Meta(description="The taint's key. Without one, any key.")] = None
    operator: Annotated[Literal["Equal", "Exists"] | None, Meta(description="Exists is for any value.")] = (
        None
    )
    value: Annotated[str | None, Meta(description="The taint's value.")] = None
    effect: Annotated[
        Literal["", "NoSchedule", "PreferNoSchedule", "NoExecute"] | None,
        Meta(description="The taint's effect. Without one, any effect."),
    ] = None
    toleration_seconds: Annotated[int | None, Meta(description="How long it stays under NoExecute.")] = None


class EnvVar(Part, frozen=True, kw_only=True):
    """An environment variable."""

    name: Annotated[str, Meta(description="Its name.", min_length=1)]
    value: Annotated[str | None, Meta(description="Its value.")] = None
    value_from: Annotated[_Whole | None, Meta(description="Or where its value comes from.")] = None


class PodSettings(Part, frozen=True, kw_only=True):
    """Additions to a pod, under the names that Kubernetes has for them."""

    labels: Annotated[dict[str, str] | None, Meta(description="The pod's labels.")] = None
    annotations: Annotated[dict[str, str] | None, Meta(description="The pod's annotations.")] = None
    node_selector: Annotated[
        dict[str, str] | None, Meta(description="The labels that its node must have.")
    ] = None
    tolerations: Annotated[tuple[Toleration, ...] | None, Meta(description="They are added to ours.")] = None
    affinity: Annotated[_Whole | None, Meta(description="It is added to ours.")] = None
    topology_spread_constraints: Annotated[
        tuple[_Whole, ...] | None, Meta(description="They replace ours.")
    ] = None
    priority_class_name: Annotated[str | None, Meta(description="The name of a PriorityClass.")] = None
    security_context: Annotated[_Whole | None, Meta(description="The pod's. Each field replaces ours.")] = (
        None
    )
    env: Annotated[tuple[EnvVar, ...] | None, Meta(description="Variables for the main container.")] = None
    sidecars: Annotated[tuple[_Container, ...] | None, Meta(description="More containers.")] = None
    volumes: Annotated[tuple[_Named, ...] | None, Meta(description="More volumes.")] = None
    volume_mounts: Annotated[
        tuple[_Named, ...] | None, Meta(description="Mounts for the main container.")
    ] = None


class PullSecret(Part, frozen=True, kw_only=True):
    """A Secret with the login for a registry."""

    name: Annotated[str, Meta(pattern=r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$", max_length=253)]


class Operators(Part, frozen=True, kw_only=True):
    """The pods of the masters, the agent, the isolated roles, the hooks and the Jobs."""

    resources: Resources = Resources()
    pod: PodSettings = PodSettings()


class OwnPodSettings(Operators, frozen=True, kw_only=True):
    """The chart tells these to the operators of one cluster, for the pods that they make."""

    image_pull_secrets: tuple[PullSecret, ...] = ()
    internal_tls: bool = False
    """The last release's chart does not say, and its pods run this version for a moment of an upgrade."""
