"""These are a sub-domain's settings, which travel from the Topology through the Subdomain to each Engine."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from msgspec import Meta

from underway.api.constraints import Constraints
from underway.api.datasets import Datasets
from underway.api.images import IMAGE_FORM
from underway.api.meta import Part
from underway.api.rules import rule, rules

MAX_ENGINES = 5
MAX_NAME_LENGTH = 30
MAX_COMPONENTS = 8
MAX_SELF_FENCE_S = 30

DriverName = Literal["valkey", "postgres", "custom"]
Durability = Literal["available", "strict"]
Layout = Literal["compact", "isolated"]
ChosenLayout = Annotated[
    Layout,
    Meta(description="`compact` runs the roles inside masters and agent, `isolated` each in a Deployment."),
]

SubdomainName = Annotated[
    str,
    Meta(
        description="The sub-domain's name, which is also that of its Service.",
        pattern=r"^[a-z]([-a-z0-9]*[a-z0-9])?$",
        max_length=MAX_NAME_LENGTH,
    ),
]
TAKEN_NAMES = r"^underway-|-(e[0-9]+|read)$"
"""Sub-domain names that match this pattern would collide with Underway's own Services."""

NamespaceName = Annotated[str, Meta(pattern=r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$", max_length=63)]

ComponentName = Annotated[
    str,
    Meta(
        description="Such as processing. A companion's StatefulSet is named after its engine and this.",
        # Without a dash, no two engines' StatefulSets can come to share a name.
        pattern=r"^[a-z][a-z0-9]*$",
        # The longest engine's name leaves this much of the 52 characters for a StatefulSet's name.
        max_length=16,
    ),
]

QUANTITY = r"^[0-9]+(\.[0-9]+)?(m|k|M|G|T|P|Ki|Mi|Gi|Ti|Pi)?$"
Quantities = dict[str, Annotated[str, Meta(pattern=QUANTITY, max_length=32)]]

DEFAULT_REQUESTS = {"cpu": "100m", "memory": "128Mi"}
"""An engine that requests nothing is the first to be starved or evicted on a busy node."""


def _fixed(what: str) -> dict[str, object]:
    return rules(rule("self == oldSelf", f"{what} cannot change"))


class Storage(Part, frozen=True, kw_only=True):
    """Each engine's volume. It outlives the engine, and the topology too."""

    size: Annotated[
        str,
        Meta(
            description="Such as 50Gi. It can grow where the storage class allows, and never shrink.",
            pattern=r"^[1-9][0-9]{0,5}(\.[0-9]{1,3})?(M|G|T|Mi|Gi|Ti)$",
            max_length=12,
            extra_json_schema=rules(
                rule("!quantity(self).isLessThan(quantity(oldSelf))", "storage cannot shrink")
            ),
        ),
    ] = "1Gi"
    class_name: Annotated[
        str,
        Meta(
            description="The storage class; empty for the cluster's default. Volumes keep the one they have.",
            pattern=r"^([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$",
            max_length=253,
            extra_json_schema=rules(
                rule("self == oldSelf || self == '' || oldSelf == ''", "the storage class cannot change")
            ),
        ),
    ] = ""


class Resources(Part, frozen=True, kw_only=True):
    """Compute resources of each engine, as for any container."""

    requests: Annotated[
        Quantities,
        Meta(
            description="What the engine is sure to get. With neither a request nor a limit for it,"
            " cpu is {cpu} and memory {memory}.".format_map(DEFAULT_REQUESTS)
        ),
    ] = {}
    limits: Annotated[Quantities, Meta(description="What the engine may use at most.")] = {}


def with_default_requests(resources: Mapping[str, Any], of_pod: Mapping[str, Any] = {}) -> dict[str, Any]:
    """Return the resources of an engine's container, with default requests for those that are not named.

    A resource that the pod is given as a whole needs no default either.
    """
    given = [each.get(kind) or {} for each in (resources, of_pod) for kind in ("requests", "limits")]
    named = {name for amounts in given for name in amounts}
    requests = {name: amount for name, amount in DEFAULT_REQUESTS.items() if name not in named} | given[0]
    return {**resources, "requests": requests} if requests else dict(resources)


class Component(Part, frozen=True, kw_only=True):
    """One pod of each engine."""

    name: ComponentName
    main: Annotated[
        bool, Meta(description="It holds the data and implements the contract. Exactly one does.")
    ] = False
    reports_position: Annotated[
        bool, Meta(description="A companion that says how far it has got, for the sync check.")
    ] = False
    template: Annotated[
        dict[str, Any],
        Meta(
            description="A pod template. A container that names no image gets the sub-domain's.",
            extra_json_schema={"x-kubernetes-preserve-unknown-fields": True},
        ),
    ]


class CustomSettings(Part, frozen=True, kw_only=True):
    """For the custom driver, and no other."""

    port: Annotated[
        int,
        Meta(description="Where clients connect.", ge=1, le=65535, extra_json_schema=_fixed("the port")),
    ]
    control_port: Annotated[
        int,
        Meta(
            description="Where the contract is served.",
            ge=1,
            le=65535,
            extra_json_schema=_fixed("the control port"),
        ),
    ]
    self_fence_seconds: Annotated[
        int,
        Meta(
            description="How long a guarded engine may go on acknowledging writes without its follower.",
            ge=0,
            le=MAX_SELF_FENCE_S,
            extra_json_schema=_fixed("the self-fence bound"),
        ),
    ]
    components: Annotated[
        tuple[Component, ...],
        Meta(
            description="Started in this order, and stopped in reverse.",
            min_length=1,
            max_length=MAX_COMPONENTS,
            extra_json_schema=rules(
                rule("self.exists_one(c, has(c.main) && c.main)", "exactly one component must be the main"),
                rule("self.all(c, self.exists_one(d, d.name == c.name))", "two components have one name"),
            ),
        ),
    ]


class EngineSettings(Part, frozen=True, kw_only=True):
    driver: Annotated[
        DriverName,
        Meta(
            description="The kind of engine. It cannot change.",
            extra_json_schema=_fixed("the driver"),
        ),
    ]
    image: Annotated[
        str,
        Meta(
            description="The engine's container image. Stock images work.",
            pattern=IMAGE_FORM,
            max_length=512,
        ),
    ]
    storage: Storage = Storage()
    resources: Resources = Resources()
    config: Annotated[
        dict[str, Annotated[str, Meta(max_length=1024)]],
        Meta(description="The engine's own settings. Those that affect fencing are refused.", max_length=100),
    ] = {}
    custom: CustomSettings | None = None

    def engine_settings(self) -> dict[str, Any]:
        """Return this class's own fields, so that a new field reaches the Engine and `plan` by itself."""
        return {name: getattr(self, name) for name in EngineSettings.__struct_fields__}

    def changed(self, other: "EngineSettings") -> list[str]:
        return [name for name, value in self.engine_settings().items() if value != getattr(other, name)]

    def same_program(self, other: "EngineSettings") -> bool:
        """Return whether the settings differ at most in storage.

        If so, and one engine starts while the other does not, these settings are not the cause.
        """
        return self.changed(other) in ([], ["storage"])


class SubdomainSettings(EngineSettings, frozen=True, kw_only=True):
    engines: Annotated[
        int, Meta(description="How many engines: one active, the others standbys.", ge=1, le=MAX_ENGINES)
    ] = 2
    durability: Annotated[
        Durability,
        Meta(description="Without a standby, `available` goes on taking writes and `strict` refuses them."),
    ] = "available"
    recovery: Annotated[
        Literal["auto", "dry-run"],
        Meta(description="Whether the health checker restarts engines or only reports. Failover goes on."),
    ] = "auto"
    unresponsive_seconds: Annotated[
        int,
        Meta(
            description="How long an engine that takes connections may stay silent before it counts as down.",
            ge=1,
            le=600,
        ),
    ] = 5
    approve_switchover: Annotated[
        bool, Meta(description="Whether a rollout waits for `underway approve` before it touches the active.")
    ] = False
    constraints: Constraints = ()
    datasets: Datasets = {}
    bindable_from: Annotated[
        tuple[NamespaceName, ...],
        Meta(description="The namespaces whose Bindings get its connection details.", max_length=100),
    ] = ()
    client_tls: Annotated[
        bool, Meta(description="Whether the routers require TLS of its clients. It restarts no engine.")
    ] = False


STRICT_RULE = rule(
    "self.durability != 'strict' || self.engines > 1",
    "strict durability needs at least two engines",
    ".engines",
)

OperatorVersion = Annotated[
    str,
    Meta(description="The version of Underway that wrote this. No other version starts a rollout for it."),
]
