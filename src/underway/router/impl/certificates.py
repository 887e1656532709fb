"""This module reads certificates from a mounted Secret and loads them into HAProxy."""

from dataclasses import dataclass, field
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import (
    load_pem_private_key,
)

from underway.core import Unavailable
from underway.core.haproxy import Process, with_payload
from underway.core.pki import encode_certificates, encode_key, has_signed

_MAX_PEM_BYTES = 15_000


@dataclass(frozen=True)
class Pem:
    """A Pem is one file for HAProxy. Its text is encoded afresh, so no stray line can become a command."""

    text: str = field(repr=False)

    def __post_init__(self) -> None:
        if len(self.text) > _MAX_PEM_BYTES:
            raise Unavailable(f"the certificates take more than {_MAX_PEM_BYTES} bytes")

    def write(self, path: Path) -> None:
        """Write the file for an HAProxy that is about to start."""
        try:
            path.parent.mkdir(0o700, exist_ok=True)
            path.unlink(missing_ok=True)
            path.touch(0o600)
            path.write_text(self.text)
        except OSError as error:
            raise Unavailable(f"cannot write {path}: {error.strerror}") from error

    async def replace(self, path: Path, process: Process) -> None:
        """Replace the certificate in an HAProxy that was started with `path` as a `crt`. Sessions go on."""
        target = f"ssl cert {path}"
        _, taken, committed = await process.call_aside(
            [f"abort {target}", with_payload(f"set {target}", self.text), f"commit {target}"]
        )
        if "Success!" not in committed:
            raise Unavailable(f"HAProxy refuses the new {path.name}: {taken!r}, {committed!r}")


@dataclass(frozen=True)
class Identity:
    """An Identity is the certificate that a cluster shows, and the authorities it trusts."""

    own: Pem
    authorities: Pem


def read_identity(folder: Path) -> Identity:
    chain, authorities = read_certificates(folder / "tls.crt"), read_certificates(folder / "ca.crt")
    if not any(has_signed(authority, chain[-1]) for authority in authorities):
        raise Unavailable(f"{folder / 'tls.crt'} is not signed by ca.crt")
    return Identity(chain_with_key(chain, folder / "tls.key"), Pem(encode_certificates(authorities)))


def read_certificates(path: Path) -> list[x509.Certificate]:
    try:
        return x509.load_pem_x509_certificates(_read(path))
    except (ValueError, x509.InvalidVersion):
        raise Unavailable(f"{path} holds no certificate in PEM") from None


def chain_with_key(chain: list[x509.Certificate], key_path: Path) -> Pem:
    try:
        # The check of an RSA key would stall the event loop, and this one is only passed on.
        key = load_pem_private_key(_read(key_path), None, unsafe_skip_rsa_key_validation=True)
        matches = key.public_key() == chain[0].public_key()
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise Unavailable(f"{key_path} holds no unencrypted key in PEM") from None
    if not matches:
        raise Unavailable(f"{key_path} is not the key of the certificate")
    return Pem(encode_certificates(chain) + encode_key(key))


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise Unavailable(f"cannot read {path}: {error.strerror}") from error
