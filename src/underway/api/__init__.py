"""The resource types. The CRDs and the chart's values schema are generated from them."""

from underway.api import names
from underway.api.cluster import (
    CLUSTER,
    CLUSTER_NAME,
    Cluster,
    ClusterSpec,
    ClusterState,
    TokenUse,
    token_hash,
)
from underway.api.components import DATA_PATH, DATA_VOLUME, VARIABLE_PREFIX, custom_problems
from underway.api.conditions import Finding, conditions, timestamp
from underway.api.constraints import (
    CLUSTER_FIELD,
    HOSTNAME_LABEL,
    Constraint,
    constraint_problems,
    parse_constraint,
)
from underway.api.crds import WRITTEN_BY_ANNOTATION, crds, route_crd
from underway.api.engine import (
    ENGINE,
    ComponentStatus,
    Engine,
    EnginePhase,
    EngineSpec,
    EngineStatus,
    TaskResult,
)
from underway.api.forced import EPOCHS_PER_GENERATION, REVISIONS_PER_GENERATION, Forced
from underway.api.history import Move, RoleChange, Stages
from underway.api.homes import Home, NodeRule
from underway.api.images import image_tag, image_version
from underway.api.meta import GROUP, Condition, Kind, Metadata, Object, Part, Status
from underway.api.quantity import amount
from underway.api.record import Permit, Phase, Process, Record
from underway.api.recovery import Order, Restart
from underway.api.route import ROUTE, Route, RouteCondition, RouteIngress, RouteSpec, RouteStatus
from underway.api.schema import Schema, schema_of
from underway.api.settings import (
    QUANTITY,
    TAKEN_NAMES,
    Component,
    CustomSettings,
    DriverName,
    Durability,
    EngineSettings,
    Layout,
    Resources,
    Storage,
    SubdomainSettings,
)
from underway.api.subdomain import SUBDOMAIN, Member, Subdomain, SubdomainSpec, SubdomainStatus, Waiting
from underway.api.topology import (
    TOPOLOGY,
    SubdomainEntry,
    Topology,
    TopologySettings,
    TopologySpec,
    TopologyStatus,
)

__all__ = [
    "CLUSTER",
    "CLUSTER_FIELD",
    "CLUSTER_NAME",
    "DATA_PATH",
    "DATA_VOLUME",
    "ENGINE",
    "EPOCHS_PER_GENERATION",
    "GROUP",
    "HOSTNAME_LABEL",
    "QUANTITY",
    "REVISIONS_PER_GENERATION",
    "ROUTE",
    "SUBDOMAIN",
    "TAKEN_NAMES",
    "TOPOLOGY",
    "VARIABLE_PREFIX",
    "WRITTEN_BY_ANNOTATION",
    "Cluster",
    "ClusterSpec",
    "ClusterState",
    "Component",
    "ComponentStatus",
    "Condition",
    "Constraint",
    "CustomSettings",
    "DriverName",
    "Durability",
    "Engine",
    "EnginePhase",
    "EngineSettings",
    "EngineSpec",
    "EngineStatus",
    "Finding",
    "Forced",
    "Home",
    "Kind",
    "Layout",
    "Member",
    "Metadata",
    "Move",
    "NodeRule",
    "Object",
    "Order",
    "Part",
    "Permit",
    "Phase",
    "Process",
    "Record",
    "Resources",
    "Restart",
    "RoleChange",
    "Route",
    "RouteCondition",
    "RouteIngress",
    "RouteSpec",
    "RouteStatus",
    "Schema",
    "Stages",
    "Status",
    "Storage",
    "Subdomain",
    "SubdomainEntry",
    "SubdomainSettings",
    "SubdomainSpec",
    "SubdomainStatus",
    "TaskResult",
    "TokenUse",
    "Topology",
    "TopologySettings",
    "TopologySpec",
    "TopologyStatus",
    "Waiting",
    "amount",
    "conditions",
    "constraint_problems",
    "crds",
    "custom_problems",
    "image_tag",
    "image_version",
    "names",
    "parse_constraint",
    "route_crd",
    "schema_of",
    "timestamp",
    "token_hash",
]
