"""Kubernetes: cache, writes, Leases and Events. Nothing else imports the client library."""

from underway.kube.builtin import (
    CLAIM,
    CONFIG_MAP,
    CRD,
    DEPLOYMENT,
    EVENT,
    LEASE,
    POD,
    SECRET,
    SERVICE,
    STATEFUL_SET,
    Claim,
    Pod,
    Secret,
    Service,
)
from underway.kube.changes import holding, spec_change, status_change
from underway.kube.interface import Conflict, Events, Kube, Manifest, NotFound, Output, Store
from underway.kube.module import KubeModule, connect

__all__ = [
    "CLAIM",
    "CONFIG_MAP",
    "CRD",
    "DEPLOYMENT",
    "EVENT",
    "LEASE",
    "POD",
    "SECRET",
    "SERVICE",
    "STATEFUL_SET",
    "Claim",
    "Conflict",
    "Events",
    "Kube",
    "KubeModule",
    "Manifest",
    "NotFound",
    "Output",
    "Pod",
    "Secret",
    "Service",
    "Store",
    "connect",
    "holding",
    "spec_change",
    "status_change",
]
