"""An identity is a key with its certificate, both as PEM text. This module makes TLS contexts from them."""

import ssl
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple, Self

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from underway.core import Refused
from underway.core.pki.issuing import private_key

MASTERS_NAME = "masters.underway"


class Bearer(NamedTuple):
    cluster: str
    enrolment: str


@dataclass(frozen=True)
class Identity:
    key: str = field(repr=False)
    certificate: str
    authority: str

    @classmethod
    def from_entries(cls, entries: Mapping[str, str]) -> Self:
        try:
            return cls(entries["tls.key"], entries["tls.crt"], entries["ca.crt"])
        except KeyError as missing:
            raise Refused(f"the identity has no {missing}") from None

    def entries(self) -> dict[str, str]:
        """Return the identity as the entries of a Secret."""
        return {"tls.key": self.key, "tls.crt": self.certificate, "ca.crt": self.authority}

    @property
    def expires(self) -> datetime:
        return x509.load_pem_x509_certificate(self.certificate.encode()).not_valid_after_utc

    @property
    def bearer(self) -> Bearer:
        subject = x509.load_pem_x509_certificate(self.certificate.encode()).subject
        parts = {each.rfc4514_attribute_name: str(each.value) for each in subject}
        return Bearer(parts.get("CN", ""), parts.get("OU", ""))

    def as_client(self) -> ssl.SSLContext:
        return self._loaded(trusting(self.authority))

    def as_server(self) -> ssl.SSLContext:
        """Make a server's TLS context. A client may connect without a certificate, in order to get one."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.minimum_version, context.verify_mode = ssl.TLSVersion.TLSv1_3, ssl.CERT_OPTIONAL
        context.load_verify_locations(cadata=self.authority)
        return self._loaded(context)

    def _loaded(self, context: ssl.SSLContext) -> ssl.SSLContext:
        # OpenSSL wants a path, and the key is to touch no disk.
        with tempfile.TemporaryFile("w", dir="/dev/shm") as file:
            print(self.key, self.certificate, file=file, flush=True, sep="\n")
            try:
                context.load_cert_chain(f"/proc/self/fd/{file.fileno()}")
            except ssl.SSLError as error:
                raise Refused(f"the certificate cannot be used with its key: {error.reason}") from None
        return context


def trusting(authority: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.load_verify_locations(cadata=authority)
    return context


def bearer_of(verified: Mapping[str, Any] | None) -> Bearer | None:
    """Read the bearer from a peer's certificate, in the form that `ssl` gives."""
    subject = dict(pair for part in (verified or {}).get("subject", ()) for pair in part)
    cluster, enrolment = subject.get("commonName"), subject.get("organizationalUnitName")
    return Bearer(cluster, enrolment) if cluster and enrolment else None


def signing_request(key: str) -> str:
    """Make a signing request that names nobody: the authority decides whose certificate it is."""
    request = x509.CertificateSigningRequestBuilder(x509.Name([])).sign(private_key(key), hashes.SHA256())
    return request.public_bytes(serialization.Encoding.PEM).decode()
