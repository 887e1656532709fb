"""The hub's certificate authority."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Self

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from underway.core import Refused
from underway.core.pki.identity import MASTERS_NAME, Bearer, Identity, new_key, private_key, signing_request

LIFETIME = timedelta(days=90)
_OWN_LIFETIME = timedelta(days=20 * 365)
_SKEW = timedelta(days=1)
_NAME = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "Underway")])
_SIGNS = x509.KeyUsage(
    digital_signature=False,
    content_commitment=False,
    key_encipherment=False,
    data_encipherment=False,
    key_agreement=False,
    key_cert_sign=True,
    crl_sign=True,
    encipher_only=False,
    decipher_only=False,
)


@dataclass(frozen=True)
class Authority:
    key: str = field(repr=False)
    certificate: str

    @classmethod
    def new(cls, date: datetime) -> Self:
        key = new_key()
        rights = x509.BasicConstraints(ca=True, path_length=0), _SIGNS
        return cls(key, _sign(key, private_key(key).public_key(), _NAME, date, _OWN_LIFETIME, *rights))

    def certify(self, request: str, bearer: Bearer, date: datetime) -> str:
        """For a cluster: its agent shows it to the masters, and its gateway to other gateways."""
        subject = [
            x509.NameAttribute(NameOID.ORGANIZATIONAL_UNIT_NAME, bearer.enrolment),
            x509.NameAttribute(NameOID.COMMON_NAME, bearer.cluster),
        ]
        return _sign(
            self.key,
            _public_key(request),
            x509.Name(subject),
            date,
            LIFETIME,
            x509.SubjectAlternativeName([x509.DNSName(f"*.{bearer.enrolment}.underway")]),
            x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]),
        )

    def identity_for(self, bearer: Bearer, date: datetime) -> Identity:
        key = new_key()
        return Identity(key, self.certify(signing_request(key), bearer, date), self.certificate)

    def masters(self, date: datetime) -> Identity:
        """Its key lives only in that one process, so it need not expire."""
        key = new_key()
        certificate = _sign(
            self.key,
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


def _public_key(request: str) -> ec.EllipticCurvePublicKey:
    try:
        parsed = x509.load_pem_x509_csr(request.encode())
        if isinstance(key := parsed.public_key(), ec.EllipticCurvePublicKey) and parsed.is_signature_valid:
            return key
    except (ValueError, UnsupportedAlgorithm, x509.InvalidVersion):
        pass
    raise Refused("that is no signing request for an elliptic-curve key")


def _sign(
    signer: str,
    key: ec.EllipticCurvePublicKey,
    subject: x509.Name,
    date: datetime,
    lifetime: timedelta,
    *extensions: x509.ExtensionType,
) -> str:
    authority = private_key(signer)
    builder = x509.CertificateBuilder(
        _NAME, subject, key, x509.random_serial_number(), date - _SKEW, date + lifetime
    )
    for extension in (
        *extensions,
        x509.SubjectKeyIdentifier.from_public_key(key),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(authority.public_key()),
    ):
        builder = builder.add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
    return builder.sign(authority, hashes.SHA256()).public_bytes(serialization.Encoding.PEM).decode()
