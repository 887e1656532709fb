"""This package decides which clusters belong to the topology, and how each proves that."""

from underway.clusters.membership.enrolment import JOIN_AUTHORITY, JOIN_TOKEN, NotEnrolled, enrol
from underway.clusters.membership.exposure import LINK, TUNNEL, exposed_address
from underway.clusters.membership.module import MembershipModule
from underway.clusters.membership.own_identity import OwnIdentity
from underway.clusters.membership.stored import provide_hub_identity, read_authority, read_identity
from underway.clusters.membership.watched import WatchedSecret

__all__ = [
    "JOIN_AUTHORITY",
    "JOIN_TOKEN",
    "LINK",
    "TUNNEL",
    "MembershipModule",
    "NotEnrolled",
    "OwnIdentity",
    "WatchedSecret",
    "enrol",
    "exposed_address",
    "provide_hub_identity",
    "read_authority",
    "read_identity",
]
