"""This module says which certificates a worker shows to clients, and which authorities it trusts."""

from dataclasses import dataclass
from pathlib import Path

from underway.router.impl.certificates import Pem

USERS_PEM = "clients.pem"
IDENTITY_PEM = "identity.pem"
AUTHORITIES_PEM = "authorities.pem"


@dataclass(frozen=True)
class Keyring:
    shown: dict[str, Pem]
    """These are the usable certificates, by the names of their files."""
    authorities: Pem | None
    """One of these has signed each engine's certificate."""
    has_tls_secret: bool
    """Clients that must use TLS are shown the user's certificate or none, since they trust no other."""

    def certificate(self, required: bool) -> str:
        """Name the certificate for clients that must use TLS, or for those that may."""
        return USERS_PEM if required and self.has_tls_secret else IDENTITY_PEM

    def write(self, folder: Path) -> None:
        for name, certificate in self.shown.items():
            certificate.write(folder / name)
        if self.authorities:
            self.authorities.write(folder / AUTHORITIES_PEM)

    def renewable_to(self, wanted: "Keyring") -> bool:
        """Tell whether a running worker can change over. It can take no further file, and no authority."""
        return wanted.shown.keys() <= self.shown.keys() and wanted.authorities == self.authorities
