"""This module defines the Cluster, the hub's view of a member. It holds no credential for that member."""

import hashlib
from typing import Annotated, Literal

from msgspec import Meta

from underway.api.meta import API_VERSION, Kind, Object, Part, Status, Timestamp

ClusterState = Literal["Joined", "Leaving", "Revoked", "Forgotten"]
CLUSTER_NAME = r"^[a-z]([-a-z0-9]{0,28}[a-z0-9])?$"


class ClusterSpec(Part, frozen=True, kw_only=True):
    """What the hub allows the member."""

    state: Annotated[
        ClusterState,
        Meta(
            description="Leaving: its engines move out. Revoked: it is shut out, and counts as silent. "
            "Forgotten: it is shut out, and its engines are written off."
        ),
    ] = "Joined"
    token_hash: Annotated[
        str,
        Meta(description="Of the one-time token. A new one ends the old identity.", pattern="^[0-9a-f]{64}$"),
    ]
    token_expires: Annotated[Timestamp, Meta(description="Until when the token can be used.")]

    @property
    def enrolment(self) -> str:
        """This start of the token's hash is in every certificate that stems from the token."""
        return self.token_hash[:16]

    @property
    def admitted(self) -> bool:
        return self.state in ("Joined", "Leaving")


class TokenUse(Part, frozen=True, kw_only=True):
    """The one use of a token."""

    enrolment: Annotated[str, Meta(description="The start of the token's hash.")]
    key: Annotated[str, Meta(description="The digest of the public key that it was used for.")]


class ClusterStatus(Status, frozen=True, kw_only=True):
    """What was last heard of its agent."""

    enrolled: TokenUse | None = None
    version: Annotated[str | None, Meta(description="The agent's version.")] = None
    gateway: Annotated[str | None, Meta(description="Where other clusters reach its engines.")] = None


class Cluster(Object, frozen=True, kw_only=True):
    """A member cluster. `underway join` writes it."""

    spec: ClusterSpec
    status: ClusterStatus = ClusterStatus()


CLUSTER = Kind(API_VERSION, "Cluster", "clusters", Cluster)


def token_hash(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
