"""This module defines the Binding, which is an application's claim to a sub-domain's connection details."""

from typing import Annotated, Literal

from msgspec import Meta

from underway.api.meta import API_VERSION, Kind, Object, Part, Status
from underway.api.schema import keyed_by, rule, rules
from underway.api.settings import NamespaceName, SubdomainName
from underway.api.users import Name

MAX_WORKLOADS = 100

WorkloadKind = Literal["Deployment", "StatefulSet", "DaemonSet", "CronJob"]
Entry = Literal[
    "type", "provider", "host", "port", "username", "password", "database", "uri", "sslmode", "ca.crt"
]

_Word = Annotated[str, Meta(max_length=253)]


class SubdomainReference(Part, frozen=True, kw_only=True):
    """What to bind to. It cannot change."""

    name: SubdomainName
    namespace: Annotated[NamespaceName, Meta(description="Where its Underway is installed in this cluster.")]


class Requirement(Part, frozen=True, kw_only=True):
    """What one label must be."""

    key: Annotated[str, Meta(description="The label.", max_length=317)]
    operator: Annotated[Literal["In", "NotIn", "Exists", "DoesNotExist"], Meta(description="The test.")]
    values: Annotated[tuple[_Word, ...], Meta(description="For In and NotIn.", max_length=64)] = ()

    def passes(self, labels: dict[str, str]) -> bool:
        found = labels.get(self.key) in self.values if self.operator.endswith("In") else self.key in labels
        return found == (self.operator in ("In", "Exists"))


_VALUES_RULE = rule(
    "self.operator.endsWith('In') == (size(self.values) > 0)",
    "In and NotIn need values, and no others take any",
)


class Selector(Part, frozen=True, kw_only=True):
    """Of the workloads' own labels, not their pods'. All of it must hold."""

    match_labels: Annotated[
        dict[str, _Word], Meta(description="Labels and their values.", max_length=64)
    ] = {}
    match_expressions: Annotated[
        tuple[Annotated[Requirement, Meta(extra_json_schema=rules(_VALUES_RULE))], ...],
        Meta(description="Further tests.", max_length=64),
    ] = ()

    def selects(self, target: Object) -> bool:
        labels = target.metadata.labels
        has_labels = self.match_labels.items() <= labels.items()
        return has_labels and all(each.passes(labels) for each in self.match_expressions)


_SELECTOR_RULE = rule(
    "size(self.matchLabels) + size(self.matchExpressions) > 0", "an empty selector would bind every workload"
)


class Workloads(Part, frozen=True, kw_only=True):
    """Whose pods get the details. Give a name or a selector."""

    kind: Annotated[WorkloadKind, Meta(description="Their kind.")] = "Deployment"
    name: Annotated[str, Meta(description="One workload.", min_length=1, max_length=253)] | None = None
    selector: Annotated[Selector | None, Meta(extra_json_schema=rules(_SELECTOR_RULE))] = None
    containers: Annotated[
        tuple[_Word, ...],
        Meta(description="Only these containers and init containers, if any are named.", max_length=64),
    ] = ()

    def include(self, workload: Object) -> bool:
        return workload.name == self.name if self.selector is None else self.selector.selects(workload)


_WORKLOADS_RULE = rule("has(self.name) != has(self.selector)", "give exactly one of name and selector")


class Variable(Part, frozen=True, kw_only=True):
    """An environment variable with one of the details."""

    name: Annotated[
        str,
        Meta(
            description="The variable.",
            pattern=r"^[A-Za-z_][A-Za-z0-9_]*$",
            max_length=253,
            extra_json_schema=rules(rule("self != 'SERVICE_BINDING_ROOT'", "this one names the folder")),
        ),
    ]
    key: Annotated[Entry, Meta(description="The detail.")]


class BindingSpec(Part, frozen=True, kw_only=True):
    """Without a workload, only the Secret is written."""

    subdomain: Annotated[
        SubdomainReference,
        Meta(extra_json_schema=rules(rule("self == oldSelf", "it cannot change; make a new Binding"))),
    ]
    name: (
        Annotated[
            str,
            Meta(
                description="The folder below $SERVICE_BINDING_ROOT, in place of the Binding's own name.",
                pattern=r"^[a-z0-9][-.a-z0-9]*$",
                max_length=253,
            ),
        ]
        | None
    ) = None
    user: Annotated[
        Name | None, Meta(description="One of the sub-domain's `users`, in place of the applications' own.")
    ] = None
    database: Annotated[
        Name | None, Meta(description="The database to name, in place of the default one.")
    ] = None
    pool: Annotated[bool | None, Meta(description="Whether to name the sub-domain's pool as the host.")] = (
        None
    )
    workload: Annotated[Workloads | None, Meta(extra_json_schema=rules(_WORKLOADS_RULE))] = None
    env: Annotated[
        tuple[Variable, ...],
        Meta(
            description="Variables to set beside the files.",
            max_length=64,
            extra_json_schema=keyed_by("name"),
        ),
    ] = ()


_ENV_RULE = rule("has(self.workload) || size(self.env) == 0", "variables need a workload", ".env")


class SecretReference(Part, frozen=True, kw_only=True):
    """The Secret with the details, beside the Binding."""

    name: Annotated[str, Meta(description="Its name.")]


class WorkloadReference(Part, frozen=True, kw_only=True, order=True):
    """One workload beside the Binding."""

    kind: Annotated[WorkloadKind, Meta(description="Its kind.")]
    name: Annotated[str, Meta(description="Its name.")]


class BindingStatus(Status, frozen=True, kw_only=True):
    """What has been written."""

    binding: SecretReference | None = None
    workloads: Annotated[
        tuple[WorkloadReference, ...],
        Meta(description="Those that have the details, or are being given them."),
    ] = ()


class Binding(Object, frozen=True, kw_only=True):
    """Gives workloads in this namespace a sub-domain's connection details, by the servicebinding.io rules."""

    spec: Annotated[BindingSpec, Meta(extra_json_schema=rules(_ENV_RULE))]
    status: BindingStatus = BindingStatus()

    @property
    def secret_name(self) -> str:
        return f"{self.name}-binding"


BINDING = Kind(API_VERSION, "Binding", "bindings", Binding)
