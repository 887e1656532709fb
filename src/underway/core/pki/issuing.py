"""Every certificate that Underway or its lab makes is signed here."""

from datetime import datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from underway.core.pki.pem import encode_certificates, encode_key

SKEW = timedelta(days=1)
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
AUTHORITY_RIGHTS = x509.BasicConstraints(ca=True, path_length=0), _SIGNS


def new_key() -> str:
    return encode_key(ec.generate_private_key(ec.SECP256R1()))


def private_key(text: str) -> ec.EllipticCurvePrivateKey:
    key = serialization.load_pem_private_key(text.encode(), None)
    assert isinstance(key, ec.EllipticCurvePrivateKey)
    return key


class Signer:
    """A signer has a key, and a name such as CN=Underway."""

    def __init__(self, key: str, name: str) -> None:
        self._key = private_key(key)
        self._name = x509.Name.from_rfc4514_string(name)

    def sign(
        self,
        key: ec.EllipticCurvePublicKey,
        subject: x509.Name,
        date: datetime,
        lifetime: timedelta,
        *extensions: x509.ExtensionType,
    ) -> str:
        serial = x509.random_serial_number()
        builder = x509.CertificateBuilder(self._name, subject, key, serial, date - SKEW, date + lifetime)
        for extension in (
            *extensions,
            x509.SubjectKeyIdentifier.from_public_key(key),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()),
        ):
            builder = builder.add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
        return encode_certificates([builder.sign(self._key, hashes.SHA256())])

    def sign_itself(self, date: datetime, lifetime: timedelta, *extensions: x509.ExtensionType) -> str:
        return self.sign(self._key.public_key(), self._name, date, lifetime, *extensions)
