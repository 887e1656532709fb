"""This module reads what one of our pods is told about itself."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from underway.api import names
from underway.core import join_address
from underway.core.web.tls import Tls
from underway.core.web.token import Token

TOKENS_FOLDER = Path("/etc/underway/tokens")


@dataclass(frozen=True)
class Replica:
    name: str
    ip: str
    tls: Tls | None = None
    """With this, the replica calls the others over TLS only."""

    @classmethod
    def from_environment(cls, tls: Tls | None = None) -> Self:
        return cls(os.environ["POD_NAME"], os.environ["POD_IP"], tls)

    @property
    def identity(self) -> str:
        """This names the replica in the Lease. It includes the address, so followers can reach the leader."""
        return f"{self.name}_{join_address(self.ip, names.HTTP_PORT)}"

    @property
    def every_address(self) -> str:
        """Listen on this address: `kubectl port-forward` arrives on loopback, not on the pod's address."""
        return "::" if ":" in self.ip else "0.0.0.0"

    def token(self, purpose: str) -> Token:
        return Token(TOKENS_FOLDER / purpose, self.tls)


def address_of(identity: str) -> str:
    return identity.rpartition("_")[2]
