"""Runs a role in a process of its own: its Deployment, and its line to its resource operator."""

from underway.core.isolation.end import End
from underway.core.isolation.pods import Owner, RolePods
from underway.core.isolation.seats import ROLES_PATH, Role, Seats, take_seat
from underway.core.isolation.workloads import REPLICAS_ANNOTATION, ROLE_LABELS, RoleWorkloads

__all__ = [
    "REPLICAS_ANNOTATION",
    "ROLES_PATH",
    "ROLE_LABELS",
    "End",
    "Owner",
    "Role",
    "RolePods",
    "RoleWorkloads",
    "Seats",
    "take_seat",
]
