"""The certificates by which the hub and its members know each other."""

from underway.core.pki.authority import Authority, key_digest
from underway.core.pki.identity import (
    MASTERS_NAME,
    Bearer,
    Identity,
    bearer_of,
    new_key,
    signing_request,
    trusting,
)

__all__ = [
    "MASTERS_NAME",
    "Authority",
    "Bearer",
    "Identity",
    "bearer_of",
    "key_digest",
    "new_key",
    "signing_request",
    "trusting",
]
