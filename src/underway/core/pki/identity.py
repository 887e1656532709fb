"""An identity is a key with its certificate, both as PEM text. This module makes TLS contexts from them."""

import ssl
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple, Self

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.x509.oid import NameOID

from underway.core import Refused
from underway.core.pki.issuing import private_key
from underway.core.pki.pem import UNREADABLE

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
        return _bearer(self.certificate)

    def names_services_in(self, namespace: str) -> bool:
        try:
            extensions = x509.load_pem_x509_certificate(self.certificate.encode()).extensions
            named = extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        except (*UNREADABLE, x509.ExtensionNotFound):
            return False
        return all(each in named for each in service_names(namespace))

    def as_client(self) -> ssl.SSLContext:
        return self._loaded(trusting(self.authority))

    def as_server(self) -> ssl.SSLContext:
        """Make a server's TLS context. A client may connect without a certificate, in order to get one."""
        context = self.as_open_server()
        context.verify_mode = ssl.CERT_OPTIONAL
        context.load_verify_locations(cadata=self.authority)
        return context

    def as_open_server(self) -> ssl.SSLContext:
        """Make the TLS context of a server that asks for no certificate, since its callers show tokens."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.minimum_version = ssl.TLSVersion.TLSv1_3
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
    try:
        context.load_verify_locations(cadata=authority)
    except (ssl.SSLError, ValueError, TypeError):
        raise Refused("the authority's certificate is not in PEM") from None
    return context


def service_names(namespace: str) -> list[x509.DNSName]:
    """Return the names by which database clients reach the routers of that namespace."""
    return [x509.DNSName(f"*.{namespace}.svc{domain}") for domain in ("", ".cluster.local")]


def pods_name(certificate: str) -> str:
    """Return a name that this cluster's certificate has had in every release, and no other cluster's."""
    return f"pods.{_bearer(certificate).enrolment}.underway"


def _bearer(certificate: str) -> Bearer:
    subject = x509.load_pem_x509_certificate(certificate.encode()).subject
    parts = {each.rfc4514_attribute_name: str(each.value) for each in subject}
    return Bearer(parts.get("CN", ""), parts.get("OU", ""))


def bearer_of(verified: Mapping[str, Any] | None) -> Bearer | None:
    """Read the bearer from a peer's certificate, in the form that `ssl` gives."""
    subject = dict(pair for part in (verified or {}).get("subject", ()) for pair in part)
    cluster, enrolment = subject.get("commonName"), subject.get("organizationalUnitName")
    return Bearer(cluster, enrolment) if cluster and enrolment else None


def signing_request(key: str, namespace: str | None = None) -> str:
    """Make a signing request that names only a namespace: the authority decides whose certificate it is."""
    subject = x509.Name([x509.NameAttribute(NameOID.LOCALITY_NAME, namespace)] if namespace else [])
    request = x509.CertificateSigningRequestBuilder(subject).sign(private_key(key), hashes.SHA256())
    return request.public_bytes(serialization.Encoding.PEM).decode()
