"""The rest of Underway learns from here what it can do with a kind of engine, and how to speak of it."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from underway.drivers.capabilities.drill import Connect
from underway.drivers.capabilities.endpoint import Endpoint
from underway.drivers.capabilities.store import Store


class LossWording(NamedTuple):
    """Status puts these parts into its sentence on what would be lost if the active died."""

    kept: str
    in_sync: str
    behind: str
    restart: str


@dataclass(frozen=True, kw_only=True)
class Capabilities:
    """A new capability, such as users, backups or a source to start from, is one more optional field."""

    starter: Path
    """`underway init` prints this values file."""
    losses: LossWording
    tls_scheme_suffix: str = "s"
    """A URI's scheme ends with this where clients must use TLS."""
    sslmode: str = ""
    """Clients that must use TLS are given this `sslmode`, if their protocol has such a parameter."""
    loader: Callable[[Endpoint, int], AbstractContextManager[Store]] | None = None
    """This logs in to load datasets. Its second argument is how many seconds to wait for each answer."""
    drill: Connect | None = None
    demo_images: tuple[str, str] | None = None
    """The demo upgrades from the first image to the second. The lab must have both."""
