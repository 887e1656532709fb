"""Keys and certificates, sound and faulty. Each is made once."""

import base64
import datetime
from functools import cache

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

_KEYS = {
    "rsa": lambda: rsa.generate_private_key(65537, 2048),
    "rsa1024": lambda: rsa.generate_private_key(65537, 1024),
    "p192": lambda: ec.generate_private_key(ec.SECP192R1()),
    "p384": lambda: ec.generate_private_key(ec.SECP384R1()),
    "ed25519": ed25519.Ed25519PrivateKey.generate,
}
_RSA_WITH_SHA256 = bytes.fromhex("06092a864886f70d01010b")
_RSA_WITH_SHA1 = bytes.fromhex("06092a864886f70d010105")


@cache
def private(name):
    """P-256, unless the name says otherwise."""
    return _KEYS.get(name, lambda: ec.generate_private_key(ec.SECP256R1()))()


def key(name, form=serialization.PrivateFormat.PKCS8, password=None):
    lock = serialization.BestAvailableEncryption(password) if password else serialization.NoEncryption()
    return private(name).private_bytes(serialization.Encoding.PEM, form, lock).decode()


@cache
def certificate(name, issuer=None):
    """For the key of that name. It has expired, which admission does not mind."""
    issuer = issuer or name
    built = (
        x509.CertificateBuilder()
        .subject_name(x509.Name.from_rfc4514_string(f"CN={name}"))
        .issuer_name(x509.Name.from_rfc4514_string(f"CN={issuer}"))
        .public_key(private(name).public_key())
        .serial_number(1)
        .not_valid_before(datetime.datetime(2020, 1, 1))
        .not_valid_after(datetime.datetime(2021, 1, 1))
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .sign(private(issuer), None if issuer == "ed25519" else hashes.SHA256())
    )
    return built.public_bytes(serialization.Encoding.PEM).decode()


def der(pem):
    return base64.b64decode("".join(pem.splitlines()[1:-1]))


def armoured(content, label="CERTIFICATE"):
    return f"-----BEGIN {label}-----\n{base64.encodebytes(content).decode()}-----END {label}-----\n"


def sha1_certificate(name):
    """Issued by `rsa`. It only says that it is signed with SHA-1, since the library will not do that."""
    return armoured(der(certificate(name, "rsa")).replace(_RSA_WITH_SHA256, _RSA_WITH_SHA1))


def flipped(pem, position, bit=0):
    content = bytearray(der(pem))
    content[position % len(content)] ^= 1 << bit
    return armoured(bytes(content), pem.splitlines()[0].strip("-").removeprefix("BEGIN "))
