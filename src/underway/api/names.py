"""This module holds the names, labels and annotations by which the processes find each other's objects.

It also has Kubernetes' rules for names and labels.
"""

import hashlib
import re

from underway.api.meta import GROUP

HUB = "hub"
FINALIZER = f"{GROUP}/teardown"

MANAGED_BY = {"app.kubernetes.io/managed-by": "underway"}
NAME_LABEL = "app.kubernetes.io/name"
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
RELEASE_ANNOTATION = f"{GROUP}/release"
"""This annotation on a Subdomain names the Release that will stop its engines, so that it keeps a spare."""
UPGRADE_ANNOTATION = f"{GROUP}/upgrade"
"""This annotation marks a Node that a release is upgrading, or is about to. Its engines ask for permits."""
NODE_SILENT = "NodeSilent"
"""With this reason, the agent marks a pod of Underway's as not ready when its node has died."""
RETRY_ANNOTATION = f"{GROUP}/retry"
"""Any new value of this annotation makes a failed or aborted Release go on."""
ABORT_ANNOTATION = f"{GROUP}/abort"
"""This annotation on a Release names the version that is to be given up. A retry removes it."""

UNINSTALLED_ANNOTATION = f"{GROUP}/uninstalled"
"""This annotation stops a team's own Subdomain, from a Topology's deletion until the next Topology."""

ENGINE_CONTAINER = "engine"
PASSWD_VOLUME = "underway-passwd"
TLS_VOLUME = "underway-tls"
ID_FIELDS = "runAsUser", "runAsGroup", "fsGroup"
"""These fields of a pod's security context say whom it runs as."""

MASTERS = "underway-masters"
AGENT = "underway-agent"
ROUTES = "underway-routes"
ROUTER_KEYS = "underway-router-keys"
TOKENS = "underway-tokens"
TOKEN_PURPOSES = "link", "router", "api", "role"
ONLOOKER = "underway-onlooker"
TUNNELS = "underway-tunnels"
GATEWAY = "underway-gateway"
AUTHORITY = "underway-authority"
IDENTITY = "underway-identity"
JOIN = "underway-join"
PREVIOUS_AUTHORITY = "previous-ca.crt"
"""This entry of an identity has the authority before the present one, whose certificates engines may show."""
AUTHORITY_ENTRY = "ca.crt"
APPLICATIONS_ENTRIES = "type", "username", "password", AUTHORITY_ENTRY
"""These entries of a sub-domain's credentials are for its applications."""
READ_SUFFIX = "-read"
POOL_SUFFIX = "-pool"
MAX_READERS = 4
HTTP_PORT = 8080
LINK_PORT = 8443
MAX_CLUSTERS = 32
MAX_ORDINAL = 15
"""This allows for five engines, five that replace them, and five that are still being removed."""

DNS_LABEL = re.compile(r"[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?")
OBJECT_NAME = re.compile(r"[a-z0-9](?:[-.a-z0-9]{0,251}[a-z0-9])?")
LABEL_VALUE = re.compile(r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")
"""A label's value has this form unless it is empty, and so has the last part of its key."""


def engine_name(subdomain: str, ordinal: int) -> str:
    return f"{subdomain}-e{ordinal}"


def subdomain_of(engine: str) -> str:
    return engine.rpartition("-e")[0]


def subdomain_labels(subdomain: str) -> dict[str, str]:
    return MANAGED_BY | {SUBDOMAIN_LABEL: subdomain}


def read_service(subdomain: str) -> str:
    return subdomain + READ_SUFFIX


def pool_service(subdomain: str) -> str:
    return subdomain + POOL_SUFFIX


def dataset_operator(dataset: str) -> str:
    return f"{dataset}-operator"


def loader_name(dataset: str, engine: str) -> str:
    return f"{dataset}-loader-{engine}"


def binding_rights(home: str) -> str:
    """Return the name of the ClusterRole that Bindings need, and of its RoleBinding in each namespace."""
    return f"underway-bindings-{home}"


def approval_of(generation: int) -> str:
    return f"generation-{generation}"


def credentials_name(subdomain: str) -> str:
    return f"{subdomain}-credentials"


def kept_credentials_name(subdomain: str) -> str:
    """Return the name of the masters' own copy of the passwords, used to mend the credentials Secret."""
    return f"underway-kept-{subdomain}"


def engines_host(subdomain: str) -> str:
    """Return the name that is in the certificate of that sub-domain's engines, and in no other."""
    return f"{subdomain}.engines.underway"


def accounts_name(subdomain: str) -> str:
    """Return the name of the Secret with every login that the engines accept."""
    return f"underway-accounts-{subdomain}"


def certificate_name(subdomain: str) -> str:
    return f"underway-tls-{subdomain}"


def user_secret(subdomain: str, user: str) -> str:
    """Return the name of the Secret that Underway makes for a declared user. No sub-domain has a dot."""
    label = user.replace("_", "-")
    if not DNS_LABEL.fullmatch(label):
        words = re.findall("[a-z0-9]+", user.lower())
        label = "-".join([*words, hashlib.sha256(user.encode()).hexdigest()[:8]])
    return f"{credentials_name(subdomain)}.{label}"


def service_hosts(subdomain: str, namespace: str) -> list[str]:
    """Return the names under which clients can verify the sub-domain's two Services."""
    hosts = [f"{each}.{namespace}.svc" for each in (subdomain, read_service(subdomain))]
    return [*hosts, *(f"{each}.cluster.local" for each in hosts)]
