"""Kubernetes' own kinds, with only the fields that we read. The rest would only fill the cache."""

from collections.abc import Iterable

from msgspec import field

from underway.api import Kind, Metadata, Object, Part, Resources, amount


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
    """The API server writes null for an empty list here."""

    endpoints: tuple[SliceEndpoint, ...] | None = None
    ports: tuple[SlicePort, ...] | None = None

    @property
    def service(self) -> str:
        return self.metadata.labels.get("kubernetes.io/service-name", "")


class Cause(Part, frozen=True, kw_only=True):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""


def true_condition(conditions: Iterable[Cause], *types: str) -> Cause | None:
    """The first of these types that holds."""
    return next((each for each in conditions if each.type in types and each.status == "True"), None)


class Exit(Cause, frozen=True, kw_only=True):
    exit_code: int = 0


class ContainerState(Part, frozen=True, kw_only=True):
    running: Part | None = None
    waiting: Cause | None = None
    terminated: Exit | None = None


class ContainerStatus(Part, frozen=True, kw_only=True):
    name: str = ""
    state: ContainerState = ContainerState()
    last_state: ContainerState = ContainerState()
    restart_count: int = 0


class PodStatus(Part, frozen=True, kw_only=True):
    phase: str = ""
    message: str = ""
    pod_ip: str | None = field(name="podIP", default=None)
    conditions: tuple[Cause, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()


class Container(Part, frozen=True, kw_only=True):
    image: str
    image_pull_policy: str = "IfNotPresent"


class PodSpec(Part, frozen=True, kw_only=True):
    node_name: str | None = None
    containers: tuple[Container, ...] = ()


class Pod(Object, frozen=True, kw_only=True):
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()

    def overdue(self, now: str) -> bool:
        """Its kubelet should have ended it by that timestamp."""
        due = self.metadata.deletion_timestamp
        return due is not None and due < now


class PodTemplate(Part, frozen=True, kw_only=True):
    spec: PodSpec


class DeploymentSpec(Part, frozen=True, kw_only=True):
    replicas: int
    template: PodTemplate


class Deployment(Object, frozen=True, kw_only=True):
    spec: DeploymentSpec


class JobStatus(Part, frozen=True, kw_only=True):
    conditions: tuple[Cause, ...] = ()


class Job(Object, frozen=True, kw_only=True):
    status: JobStatus = JobStatus()


class ClaimSpec(Part, frozen=True, kw_only=True):
    storage_class_name: str | None = None
    resources: Resources


class ClaimStatus(Part, frozen=True, kw_only=True):
    capacity: dict[str, str] = {}


class Claim(Object, frozen=True, kw_only=True):
    spec: ClaimSpec
    status: ClaimStatus = ClaimStatus()

    @property
    def growing(self) -> bool:
        asked, present = self.spec.resources.requests.get("storage"), self.status.capacity.get("storage")
        return bool(asked and present and asked != present and amount(present) < amount(asked))


class BudgetSpec(Part, frozen=True, kw_only=True):
    min_available: int | str | None = None


class Budget(Object, frozen=True, kw_only=True):
    spec: BudgetSpec


class NodeSpec(Part, frozen=True, kw_only=True):
    unschedulable: bool = False


class Node(Object, frozen=True, kw_only=True):
    spec: NodeSpec = NodeSpec()


class Taint(Part, frozen=True, kw_only=True):
    effect: str


class TaintedNodeSpec(NodeSpec, frozen=True, kw_only=True):
    taints: tuple[Taint, ...] = ()


class NodeInfo(Part, frozen=True, kw_only=True):
    boot_id: str = field(name="bootID", default="")
    kubelet_version: str = ""
    os_image: str = ""


class NodeCondition(Cause, frozen=True, kw_only=True):
    last_transition_time: str | None = None


class NodeStatus(Part, frozen=True, kw_only=True):
    conditions: tuple[NodeCondition, ...] = ()
    node_info: NodeInfo = NodeInfo()


class DetailedNode(Object, frozen=True, kw_only=True):
    """For one look. The operators cache the smaller `Node`."""

    spec: TaintedNodeSpec = TaintedNodeSpec()
    status: NodeStatus = NodeStatus()


class Nameless(Metadata, frozen=True, kw_only=True):
    name: str = ""


class Verdict(Part, frozen=True, kw_only=True):
    allowed: bool


class AccessReview(Object, frozen=True, kw_only=True):
    metadata: Nameless = Nameless()
    status: Verdict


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
CONFIG_MAP_METADATA = Kind("v1", "ConfigMap", "configmaps", Object)
CRD = Kind("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", Object, False)
DEPLOYMENT = Kind("apps/v1", "Deployment", "deployments", Deployment)
DETAILED_NODE = Kind("v1", "Node", "nodes", DetailedNode, namespaced=False)
ENDPOINT_SLICE = Kind("discovery.k8s.io/v1", "EndpointSlice", "endpointslices", EndpointSlice)
EVENT = Kind("v1", "Event", "events", Event)
JOB = Kind("batch/v1", "Job", "jobs", Job)
LEASE = Kind("coordination.k8s.io/v1", "Lease", "leases", Lease)
NAMESPACE = Kind("v1", "Namespace", "namespaces", Object, namespaced=False)
NODE = Kind("v1", "Node", "nodes", Node, namespaced=False)
POD = Kind("v1", "Pod", "pods", Pod)
SECRET = Kind("v1", "Secret", "secrets", Secret)
SERVICE = Kind("v1", "Service", "services", Service)
STATEFUL_SET = Kind("apps/v1", "StatefulSet", "statefulsets", Object)
STORAGE_CLASS = Kind("storage.k8s.io/v1", "StorageClass", "storageclasses", Object, namespaced=False)
