"""The names, labels and annotations by which the processes find each other's objects."""

from underway.api.meta import GROUP

HUB = "hub"
FINALIZER = f"{GROUP}/teardown"

MANAGED_BY = {"app.kubernetes.io/managed-by": "underway"}
COMPONENT_LABEL = f"{GROUP}/component"
SUBDOMAIN_LABEL = f"{GROUP}/subdomain"
ENGINE_LABEL = f"{GROUP}/engine"
DATASET_LABEL = f"{GROUP}/dataset"

APPROVED_ANNOTATION = f"{GROUP}/approved"
"""On a Subdomain: what a person has allowed. Pod templates by digest, images, and `approval_of` a spec."""
PAUSED_ANNOTATION = f"{GROUP}/paused"
"""On a Subdomain: a person has paused its rollout. The value says when."""
UPGRADE_ANNOTATION = f"{GROUP}/upgrade"
"""On a Node: a release is about to upgrade it, or is at it. Its engines ask for their permits."""
RETRY_ANNOTATION = f"{GROUP}/retry"
"""On a Release: any new value has a failed or aborted one go on."""
ABORT_ANNOTATION = f"{GROUP}/abort"
"""On a Release: the version that is to be given up. A retry removes it."""

MASTERS = "underway-masters"
AGENT = "underway-agent"
ROUTES = "underway-routes"
TOKENS = "underway-tokens"
TUNNELS = "underway-tunnels"
GATEWAY = "underway-gateway"
AUTHORITY = "underway-authority"
IDENTITY = "underway-identity"
JOIN = "underway-join"
APPLICATIONS_ENTRIES = "type", "username", "password"
"""What of a sub-domain's credentials is for its applications."""
READ_SUFFIX = "-read"
MAX_READERS = 4
HTTP_PORT = 8080
LINK_PORT = 8443
MAX_CLUSTERS = 32
MAX_ORDINAL = 15
"""Five engines, as many that replace them, and as many that are still being removed."""


def engine_name(subdomain: str, ordinal: int) -> str:
    return f"{subdomain}-e{ordinal}"


def read_service(subdomain: str) -> str:
    return subdomain + READ_SUFFIX


def dataset_operator(dataset: str) -> str:
    return f"{dataset}-operator"


def loader_name(dataset: str, engine: str) -> str:
    return f"{dataset}-loader-{engine}"


def approval_of(generation: int) -> str:
    return f"generation-{generation}"


def credentials_name(subdomain: str) -> str:
    return f"{subdomain}-credentials"


def kept_credentials_name(subdomain: str) -> str:
    """The masters' own copy of the passwords, from which they mend the other Secret."""
    return f"underway-kept-{subdomain}"
