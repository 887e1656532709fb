"""This module is the hub's certificate authority."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Self

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from underway.api import names
from underway.core import Refused
from underway.core.pki.identity import MASTERS_NAME, Bearer, Identity, service_names, signing_request
from underway.core.pki.issuing import AUTHORITY_RIGHTS, Signer, new_key, private_key
from underway.core.pki.pem import UNREADABLE

LIFETIME = timedelta(days=90)
_OWN_LIFETIME = timedelta(days=20 * 365)
NAME = "CN=Underway"


@dataclass(frozen=True)
class Authority:
    key: str = field(repr=False)
    certificate: str

    @classmethod
    def new(cls, date: datetime) -> Self:
        key = new_key()
        return cls(key, Signer(key, NAME).sign_itself(date, _OWN_LIFETIME, *AUTHORITY_RIGHTS))

    def certify(self, request: str, bearer: Bearer, date: datetime) -> str:
        """Issue a cluster's certificate. Its agent shows it to the masters, and its gateway to the others."""
        subject = [
            x509.NameAttribute(NameOID.ORGANIZATIONAL_UNIT_NAME, bearer.enrolment),
            x509.NameAttribute(NameOID.COMMON_NAME, bearer.cluster),
        ]
        key, hosts = _public_key(request), [x509.DNSName(f"*.{bearer.enrolment}.underway")]
        if namespace := _namespace(request):
            hosts += service_names(namespace)
        return Signer(self.key, NAME).sign(
            key,
            x509.Name(subject),
            date,
            LIFETIME,
            x509.SubjectAlternativeName(hosts),
            x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]),
        )

    def identity_for(self, bearer: Bearer, date: datetime, namespace: str | None = None) -> Identity:
        key = new_key()
        return Identity(key, self.certify(signing_request(key, namespace), bearer, date), self.certificate)

    def masters(self, date: datetime) -> Identity:
        """Issue the masters' identity. The key lives only in that one process, so it need not expire."""
        key = new_key()
        certificate = Signer(self.key, NAME).sign(
            private_key(key).public_key(),
            x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, MASTERS_NAME)]),
            date,
            _OWN_LIFETIME,
            x509.SubjectAlternativeName([x509.DNSName(MASTERS_NAME)]),
            x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]),
        )
        return Identity(key, certificate, self.certificate)


def key_digest(request: str) -> str:
    return x509.SubjectKeyIdentifier.from_public_key(_public_key(request)).digest.hex()


def _namespace(request: str) -> str | None:
    """Return the namespace that the request names. An agent of the last release names none."""
    try:
        subject = x509.load_pem_x509_csr(request.encode()).subject
    except UNREADABLE:
        raise Refused("the signing request's subject cannot be read") from None
    named = [str(each.value) for each in subject.get_attributes_for_oid(NameOID.LOCALITY_NAME)]
    if named and not names.DNS_LABEL.fullmatch(named[0]):
        raise Refused("what the signing request names is no namespace")
    return named[0] if named else None


def _public_key(request: str) -> ec.EllipticCurvePublicKey:
    try:
        parsed = x509.load_pem_x509_csr(request.encode())
        if isinstance(key := parsed.public_key(), ec.EllipticCurvePublicKey) and parsed.is_signature_valid:
            return key
    except (ValueError, UnsupportedAlgorithm, x509.InvalidVersion):
        pass
    raise Refused("that is no signing request for an elliptic-curve key")
