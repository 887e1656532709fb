"""Kubernetes' smaller kinds are declared here. Every kind has only the fields that Underway reads."""

from msgspec import field

from underway.api import Kind, Metadata, Object, Part, Resources, Unparsed, amount
from underway.core.kube.conditions import Cause


class Secret(Object, frozen=True, kw_only=True):
    type: str = "Opaque"
    data: dict[str, bytes] = {}

    def __repr__(self) -> str:
        return f"Secret({self.name})"

    def text(self) -> dict[str, str]:
        return {key: value.decode() for key, value in self.data.items()}


class ConfigMap(Object, frozen=True, kw_only=True):
    data: dict[str, str] = {}
    binary_data: dict[str, bytes] = {}

    def files(self) -> dict[str, bytes]:
        return {key: text.encode() for key, text in self.data.items()} | self.binary_data


class ServicePort(Part, frozen=True, kw_only=True):
    name: str = ""
    port: int
    node_port: int = 0
    target_port: int | str


class ServiceSpec(Part, frozen=True, kw_only=True):
    cluster_ip: str = field(name="clusterIP", default="")
    type: str = ""
    ports: tuple[ServicePort, ...] = ()


class Ingress(Part, frozen=True, kw_only=True):
    ip: str = ""
    hostname: str = ""


class Balancer(Part, frozen=True, kw_only=True):
    ingress: tuple[Ingress, ...] = ()


class ServiceStatus(Part, frozen=True, kw_only=True):
    load_balancer: Balancer = Balancer()


class Service(Object, frozen=True, kw_only=True):
    spec: ServiceSpec
    status: ServiceStatus = ServiceStatus()


class SlicePort(Part, frozen=True, kw_only=True, gc=False):
    name: str | None = None
    port: int | None = None
    protocol: str | None = None
    app_protocol: str | None = None


class Readiness(Part, frozen=True, kw_only=True, gc=False):
    ready: bool | None = None


class Target(Part, frozen=True, kw_only=True, gc=False):
    kind: str = ""
    name: str = ""


class SliceEndpoint(Part, frozen=True, kw_only=True, gc=False):
    addresses: tuple[str, ...] = ()
    conditions: Readiness = Readiness()
    target_ref: Target | None = None


class EndpointSlice(Object, frozen=True, kw_only=True):
    """The API server writes null for an empty list in an EndpointSlice."""

    endpoints: tuple[SliceEndpoint, ...] | None = None
    ports: tuple[SlicePort, ...] | None = None

    @property
    def service(self) -> str:
        return self.metadata.labels.get("kubernetes.io/service-name", "")


class ClaimSpec(Part, frozen=True, kw_only=True):
    storage_class_name: str | None = None
    volume_name: str = ""
    data_source_ref: dict[str, str | None] | None = None
    resources: Resources = Resources()


class ClaimCondition(Cause, frozen=True, kw_only=True):
    last_transition_time: str | None = None


class ClaimStatus(Part, frozen=True, kw_only=True):
    phase: str = ""
    capacity: dict[str, str] = {}
    conditions: tuple[ClaimCondition, ...] = ()


class Claim(Object, frozen=True, kw_only=True):
    spec: ClaimSpec = ClaimSpec()
    status: ClaimStatus = ClaimStatus()

    @property
    def growing(self) -> bool:
        asked, present = self.spec.resources.requests.get("storage"), self.status.capacity.get("storage")
        return bool(asked and present and asked != present and amount(present) < amount(asked))


class BudgetSpec(Part, frozen=True, kw_only=True):
    min_available: int | str | None = None


class Budget(Object, frozen=True, kw_only=True):
    spec: BudgetSpec


class Nameless(Metadata, frozen=True, kw_only=True):
    name: str = ""


class Verdict(Part, frozen=True, kw_only=True):
    allowed: bool


class AccessReview(Object, frozen=True, kw_only=True):
    metadata: Nameless = Nameless()
    status: Verdict


class RoleBinding(Object, frozen=True, kw_only=True):
    subjects: tuple[dict[str, str], ...] = ()


class LeaseSpec(Part, frozen=True, kw_only=True):
    holder_identity: str = ""
    renew_time: str | None = None


class Lease(Object, frozen=True, kw_only=True):
    spec: LeaseSpec = LeaseSpec()


class Reference(Part, frozen=True, kw_only=True):
    name: str = ""


class Event(Object, frozen=True, kw_only=True):
    involved_object: Reference = Reference()
    reason: str = ""
    message: str = ""
    event_time: str | None = None
    reporting_component: str = ""


ACCESS_REVIEW = Kind(
    "authorization.k8s.io/v1", "SelfSubjectAccessReview", "selfsubjectaccessreviews", AccessReview, False
)
BUDGET = Kind("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets", Budget)
CLAIM = Kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims", Claim)
CONFIG_MAP = Kind("v1", "ConfigMap", "configmaps", ConfigMap)
CONFIG_MAP_METADATA = CONFIG_MAP.read_as(Object)
CRD = Kind("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", Object, False)
ENDPOINT_SLICE = Kind("discovery.k8s.io/v1", "EndpointSlice", "endpointslices", EndpointSlice)
EVENT = Kind("v1", "Event", "events", Event)
LEASE = Kind("coordination.k8s.io/v1", "Lease", "leases", Lease)
NAMESPACE = Kind("v1", "Namespace", "namespaces", Object, namespaced=False)
NETWORK_POLICY = Kind("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies", Unparsed)
ROLE_BINDING = Kind("rbac.authorization.k8s.io/v1", "RoleBinding", "rolebindings", RoleBinding)
SECRET = Kind("v1", "Secret", "secrets", Secret)
SERVICE = Kind("v1", "Service", "services", Service)
STATEFUL_SET = Kind("apps/v1", "StatefulSet", "statefulsets", Object)
STORAGE_CLASS = Kind("storage.k8s.io/v1", "StorageClass", "storageclasses", Object, namespaced=False)
