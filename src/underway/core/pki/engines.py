"""This module issues the certificates that engines show."""

from collections.abc import Sequence
from datetime import datetime

from cryptography import x509
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from underway.core.pki.authority import LIFETIME, NAME, Authority
from underway.core.pki.identity import Identity
from underway.core.pki.issuing import SKEW, Signer, new_key, private_key
from underway.core.pki.pem import has_signed


def engine_identity(authority: Authority, hosts: Sequence[str], date: datetime) -> Identity:
    """Issue a certificate for these names. It has no enrolment, and so cannot pass for a cluster's."""
    key = new_key()
    certificate = Signer(authority.key, NAME).sign(
        private_key(key).public_key(),
        x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, hosts[0])]),
        date,
        LIFETIME,
        x509.SubjectAlternativeName(map(x509.DNSName, hosts)),
        x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]),
    )
    return Identity(key, certificate, authority.certificate)


def issued_and_due(certificate: str) -> tuple[datetime, datetime]:
    """Return when a certificate of ours was issued, and when a third of its life has passed."""
    parsed = x509.load_pem_x509_certificate(certificate.encode())
    issued = parsed.not_valid_before_utc + SKEW
    return issued, issued + (parsed.not_valid_after_utc - issued) / 3


def signed_by(identity: Identity, authority: Authority) -> bool:
    own, issuer = (x509.load_pem_x509_certificate(e.certificate.encode()) for e in (identity, authority))
    return has_signed(issuer, own)
