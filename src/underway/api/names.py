"""This module holds the names, labels and annotations by which the processes find each other's objects."""

from underway.api.meta import GROUP

HUB = "hub"
FINALIZER = f"{GROUP}/teardown"

MANAGED_BY = {"app.kubernetes.io/managed-by": "underway"}
COMPONENT_LABEL = f"{GROUP}/component"
SUBDOMAIN_LABEL = f"{GROUP}/subdomain"
ENGINE_LABEL = f"{GROUP}/engine"
DATASET_LABEL = f"{GROUP}/dataset"

APPROVED_ANNOTATION = f"{GROUP}/approved"
"""This annotation on a Subdomain lists what a person has allowed.

It holds digests of pod templates, images, and the `approval_of` a spec.
"""
PAUSED_ANNOTATION = f"{GROUP}/paused"
"""This annotation on a Subdomain means that a person has paused its rollout. The value says when."""
UPGRADE_ANNOTATION = f"{GROUP}/upgrade"
"""This annotation marks a Node that a release is upgrading, or is about to. Its engines ask for permits."""
RETRY_ANNOTATION = f"{GROUP}/retry"
"""Any new value of this annotation makes a failed or aborted Release go on."""
ABORT_ANNOTATION = f"{GROUP}/abort"
"""This annotation on a Release names the version that is to be given up. A retry removes it."""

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
"""These entries of a sub-domain's credentials are for its applications."""
READ_SUFFIX = "-read"
MAX_READERS = 4
HTTP_PORT = 8080
LINK_PORT = 8443
MAX_CLUSTERS = 32
MAX_ORDINAL = 15
"""This allows for five engines, five that replace them, and five that are still being removed."""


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
    """Return the name of the masters' own copy of the passwords, used to mend the credentials Secret."""
    return f"underway-kept-{subdomain}"
