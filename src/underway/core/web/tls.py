"""This module makes the TLS of the calls inside one cluster, from an identity that may change at any time."""

import ssl
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Self

from aiohttp import web

from underway.api import GROUP, names
from underway.core import Refused, Unavailable
from underway.core.pki import MASTERS_NAME, Identity, pods_name, trusting

TLS_ANNOTATION = f"{GROUP}/tls"
"""A router with this annotation takes TLS. Those of the last release do not."""
TLS_PATH = "/v1/tls"
TLS_WANTED = b"wanted"
IDENTITY_FOLDER = Path("/etc/underway/identity")


class Certified(NamedTuple):
    """A caller connects with this context, and expects the peer's certificate to have `peer_name`."""

    tls: ssl.SSLContext
    peer_name: str


@dataclass(frozen=True)
class Tls:
    entries: Callable[[], Mapping[str, str]]
    """This returns the present identity, as a Secret's entries. Only a server needs the key among them."""

    @classmethod
    def mounted(cls, folder: Path) -> Self:
        def read() -> dict[str, str]:
            try:
                return {file.name: file.read_text() for file in folder.glob("[!.]*")}
            except (OSError, UnicodeError) as error:
                raise Unavailable(f"cannot read the identity in {folder}: {error}") from error

        return cls(read)

    def server(self) -> ssl.SSLContext:
        return _server(Identity.from_entries(self.entries()))

    def peer(self, host: str) -> Certified:
        """Say what to expect at `host`. The masters have their own certificate, and the rest share one."""
        entries = self.entries()
        try:
            name = MASTERS_NAME if host == names.MASTERS else pods_name(entries["tls.crt"])
            return Certified(_client(entries["ca.crt"]), name)
        except (KeyError, ValueError, Refused) as error:
            raise Unavailable(f"cannot check a peer, since {names.IDENTITY} is damaged: {error}") from error


def tls_offer(wanted: bool) -> web.RouteDef:
    """Tell a command, before it sends a token, whether to use TLS. The last release has no such path."""

    async def offer(_: web.Request) -> web.Response:
        return web.Response(body=TLS_WANTED if wanted else b"unwanted")

    return web.get(TLS_PATH, offer)


@lru_cache(maxsize=2)
def _server(identity: Identity) -> ssl.SSLContext:
    return identity.as_open_server()


_client = lru_cache(maxsize=2)(trusting)
