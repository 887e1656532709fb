"""This package handles the certificates that identify the hub and its members, and those that users give."""

from underway.core.pki.authority import Authority, key_digest
from underway.core.pki.checking import checked_authorities, checked_identity
from underway.core.pki.engines import engine_identity, issued_and_due, signed_by
from underway.core.pki.identity import (
    MASTERS_NAME,
    Bearer,
    Identity,
    bearer_of,
    pods_name,
    signing_request,
    trusting,
)
from underway.core.pki.issuing import AUTHORITY_RIGHTS, Signer, new_key, private_key
from underway.core.pki.pem import encode_certificates, encode_key, has_signed

__all__ = [
    "AUTHORITY_RIGHTS",
    "MASTERS_NAME",
    "Authority",
    "Bearer",
    "Identity",
    "Signer",
    "bearer_of",
    "checked_authorities",
    "checked_identity",
    "encode_certificates",
    "encode_key",
    "engine_identity",
    "has_signed",
    "issued_and_due",
    "key_digest",
    "new_key",
    "pods_name",
    "private_key",
    "signed_by",
    "signing_request",
    "trusting",
]
