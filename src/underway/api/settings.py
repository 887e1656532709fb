"""These are a sub-domain's settings, which travel from the Topology through the Subdomain to each Engine."""

from typing import Annotated, Any, Literal, Self

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from underway.api.constraints import Constraints
from underway.api.datasets import Datasets
from underway.api.images import IMAGE_FORM
from underway.api.meta import Part
from underway.api.names import MAX_CLUSTERS
from underway.api.pod import PodSettings
from underway.api.pool import PoolSettings
from underway.api.quantity import amount
from underway.api.resources import Resources
from underway.api.schema import rule, rules
from underway.api.service import ServiceSettings
from underway.api.users import MAX_DATABASES, MAX_USERS, Database, User

MAX_ENGINES = 5
MAX_NAME_LENGTH = 30
MAX_COMPONENTS = 8
MAX_SELF_FENCE_S = 30
MAX_GRACE_S = 366 * 86_400
DriverName = Literal["valkey", "postgres", "custom"]
Durability = Literal["available", "strict"]
Layout = Literal["compact", "isolated"]
ChosenLayout = Annotated[
    Layout,
    Meta(description="`compact` runs the roles inside masters and agent, `isolated` each in a Deployment."),
]

NAME_FORM = r"^[a-z]([-a-z0-9]*[a-z0-9])?$"
SubdomainName = Annotated[
    str,
    Meta(
        description="The sub-domain's name, which is also that of its Service.",
        pattern=NAME_FORM,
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


def _fixed(what: str) -> dict[str, object]:
    return rules(rule("self == oldSelf", f"{what} cannot change"))


_KEPT_WHOLE = {"x-kubernetes-preserve-unknown-fields": True}
_SIZE = Meta(pattern=r"^[1-9][0-9]{0,5}(\.[0-9]{1,3})?(M|G|T|Mi|Gi|Ti)$", max_length=12)
_CLASS = Meta(pattern=r"^([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$", max_length=253)


class Storage(Part, frozen=True, kw_only=True):
    """Each engine's volume. It outlives the engine, and the topology too."""

    size: Annotated[
        str,
        _SIZE,
        Meta(
            description="Such as 50Gi. It can grow where the storage class allows, and never shrink.",
            extra_json_schema=rules(
                rule("!quantity(self).isLessThan(quantity(oldSelf))", "storage cannot shrink")
            ),
        ),
    ] = "1Gi"
    class_name: Annotated[
        str,
        _CLASS,
        Meta(
            description="The storage class; empty for the cluster's default. A new one replaces the engines."
        ),
    ] = ""

    def following(self, present: Self) -> Self:
        """Return this storage as far as a volume with `present` can take it, which `perCluster` may not."""
        size = max(self.size, present.size, key=amount)
        return replace(
            self, size=size, class_name=self.class_name and (present.class_name or self.class_name)
        )


class ClusterStorage(Part, frozen=True, kw_only=True):
    """The volumes in one cluster. Those that are there do not shrink."""

    size: Annotated[Annotated[str, _SIZE] | None, Meta(description="Such as 50Gi.")] = None
    class_name: Annotated[
        Annotated[str, _CLASS] | None,
        Meta(description="The storage class; empty for that cluster's default. A new one replaces engines."),
    ] = None


class ClusterSettings(Part, frozen=True, kw_only=True):
    """What differs in one cluster. Maps are merged with the sub-domain's own, and lists replace them."""

    storage: ClusterStorage | None = None
    resources: Resources | None = None
    pod: PodSettings | None = None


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
    pod: PodSettings = PodSettings()
    config: Annotated[
        dict[str, Annotated[str, Meta(max_length=1024)]],
        Meta(description="The engine's own settings. Those that affect fencing are refused.", max_length=100),
    ] = {}
    databases: Annotated[
        tuple[Database, ...],
        Meta(description="For PostgreSQL. A change restarts no engine.", max_length=MAX_DATABASES),
    ] = ()
    users: Annotated[
        tuple[User, ...],
        Meta(description="Further logins. A change restarts no engine.", max_length=MAX_USERS),
    ] = ()
    allow_from: Annotated[
        tuple[Annotated[dict[str, Any], Meta(extra_json_schema=_KEPT_WHOLE)], ...],
        Meta(description="Who else may reach the engines' pods, as a NetworkPolicy's `from`.", max_length=32),
    ] = ()
    internal_tls: Annotated[
        bool, Meta(description="Whether the engines are reached by TLS. The values set it for all at once.")
    ] = True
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
        Literal[Durability, "async"],
        Meta(
            description="Without a standby, `available` goes on taking writes and `strict` refuses them. "
            "`async` is `available` for a Valkey whose replies do not wait for the standby."
        ),
    ] = "available"
    spare: Annotated[
        Literal["auto", "never"],
        Meta(
            description="Whether a pair gets a third engine for as long as planned work stops one of its own."
        ),
    ] = "auto"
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
    password_grace_seconds: Annotated[
        int,
        Meta(description="How long a password works on after it has been replaced.", ge=0, le=MAX_GRACE_S),
    ] = 86_400
    service: Annotated[ServiceSettings | None, Meta(description="The Service that leads to the active.")] = (
        None
    )
    read_service: Annotated[ServiceSettings | None, Meta(description="The Service for readers.")] = None
    pool: PoolSettings | None = None
    per_cluster: Annotated[
        dict[str, ClusterSettings],
        Meta(
            description="Settings by the cluster's name, which for the hub is hub.", max_length=MAX_CLUSTERS
        ),
    ] = {}
    disruption_budgets: Annotated[
        Literal["auto", "closed", "open"],
        Meta(
            description="`closed` allows no eviction before a node is cordoned. `open` allows one while all"
            " is well, for tools that ask first. `auto` opens one at a time on Karpenter's nodes."
        ),
    ] = "auto"
    protect: Annotated[bool, Meta(description="Whether it goes on running if the values drop it.")] = False

    @property
    def pooled(self) -> bool:
        return self.pool is not None and self.pool.enabled

    @property
    def without_a_standby(self) -> Durability:
        """Return the durability that the record is to have."""
        return "strict" if self.durability == "strict" else "available"

    @property
    def takes_spare(self) -> bool:
        return self.spare == "auto" and self.engines == 2

    def in_cluster(self, cluster: str | None) -> Self:
        """Return the settings of the engines in that cluster."""
        if (there := self.per_cluster.get(cluster or "")) is None:
            return self
        changed = {}
        for name in there.__struct_fields__:
            own, given = getattr(self, name), msgspec.to_builtins(getattr(there, name))
            changed[name] = msgspec.convert(_over(msgspec.to_builtins(own), given or {}), type(own))
        return replace(self, **changed)


def _over(own: Any, given: Any) -> Any:
    if not (isinstance(own, dict) and isinstance(given, dict)):
        return given
    return own | {key: _over(own.get(key), value) for key, value in given.items()}


STRICT_RULE = rule(
    "self.durability != 'strict' || self.engines > 1",
    "strict durability needs at least two engines",
    ".engines",
)

OperatorVersion = Annotated[
    str,
    Meta(description="The version of Underway that wrote this. No other version starts a rollout for it."),
]
