"""This package gives a role its own process: a Deployment, and a connection to its resource operator."""

from underway.core.isolation.channel import Channel
from underway.core.isolation.locks import ROLES_PATH, Role, RoleLocks, take_lock
from underway.core.isolation.pods import ROLE_CONTAINER, Owner, RolePods
from underway.core.isolation.workloads import REPLICAS_ANNOTATION, ROLE_LABELS, RoleWorkloads

__all__ = [
    "REPLICAS_ANNOTATION",
    "ROLES_PATH",
    "ROLE_CONTAINER",
    "ROLE_LABELS",
    "Channel",
    "Owner",
    "Role",
    "RoleLocks",
    "RolePods",
    "RoleWorkloads",
    "take_lock",
]
