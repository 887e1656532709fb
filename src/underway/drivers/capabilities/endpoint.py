"""An endpoint is where an application reaches an engine or a router."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Endpoint:
    host: str
    port: int
    username: str
    password: str = field(repr=False)
    database: str
    tls: bool = False
    """A drill does not verify the certificate, which would not name the IP address that it dials."""
