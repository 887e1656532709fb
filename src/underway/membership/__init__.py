"""Which clusters belong to the topology, and how each proves that."""

from underway.membership.enrolment import JOIN_AUTHORITY, JOIN_TOKEN, NotEnrolled, enrol
from underway.membership.exposure import LINK, TUNNEL, exposed_address
from underway.membership.module import MembershipModule
from underway.membership.own_identity import OwnIdentity
from underway.membership.stored import provide_hub_identity, read_authority, read_identity

__all__ = [
    "JOIN_AUTHORITY",
    "JOIN_TOKEN",
    "LINK",
    "TUNNEL",
    "MembershipModule",
    "NotEnrolled",
    "OwnIdentity",
    "enrol",
    "exposed_address",
    "provide_hub_identity",
    "read_authority",
    "read_identity",
]
