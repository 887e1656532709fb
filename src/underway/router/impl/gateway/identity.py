"""This module reads the certificate that this cluster shows to the others, and the authorities it trusts."""

from dataclasses import dataclass
from pathlib import Path

from underway.core import Unavailable
from underway.core.pki import encode_certificates, has_signed
from underway.router.impl.certificates import Pem, chain_with_key, read_certificates


@dataclass(frozen=True)
class Identity:
    own: Pem
    authorities: Pem


def read_identity(folder: Path) -> Identity:
    chain, authorities = read_certificates(folder / "tls.crt"), read_certificates(folder / "ca.crt")
    if not any(has_signed(authority, chain[-1]) for authority in authorities):
        raise Unavailable(f"{folder / 'tls.crt'} is not signed by ca.crt")
    return Identity(chain_with_key(chain, folder / "tls.key"), Pem(encode_certificates(authorities)))
