"""A namespace in the real API server, and a registry with a private authority."""

import ipaddress
import ssl
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.core.kube.conftest import cluster, proxied, proxy  # noqa: F401
from tests.core.oci.server import serving


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """For 127.0.0.1, and its own authority. The key is beside it."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name, day = x509.Name.from_rfc4514_string("CN=registry"), timedelta(days=1)
    signed = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(
            x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False
        )
        .sign(key, hashes.SHA256())
    )
    file, pem = tmp_path_factory.mktemp("tls") / "ca.crt", serialization.Encoding.PEM
    file.write_bytes(signed.public_bytes(pem))
    file.with_suffix(".key").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    return file


@pytest.fixture
def tls(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, certificate.with_suffix(".key"))
    return context


@pytest.fixture
def registry(tls):
    with serving(tls=tls) as running:
        yield running
