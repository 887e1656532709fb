"""The router's process sends these orders to the relay. Each is one packet, and is answered by its number."""

from msgspec import Struct


class Engine(Struct, frozen=True):
    host: str
    port: int
    tls: bool = False
    passage: str = ""
    """With another value, the same engine is dialled anew, and the sessions move to that link."""


class Lead(Struct, frozen=True, tag=True, kw_only=True):
    """Lead a Service's clients to these engines. The packet carries the Service's listening socket."""

    service: str
    identity: str
    """This identifies the data set. No session moves to another one."""
    key: str
    engines: tuple[Engine, ...]
    """With none, the clients are held."""
    reads: bool = False
    """The engines need not be the active."""
    draining: bool = False
    """The hold is for planned work, and is answered once no command is under way."""
    successor: Engine | None = None
    """This engine is expected to be the active after the present or the coming hold."""
    inherits: str = ""
    """The engine has all that an earlier active with this replication id ever applied."""
    server_name: str = ""
    """The engines' certificate has this name."""
    certificate: str = ""
    """Clients are shown this one of the `Certificates`."""
    requires_tls: bool = False

    def __repr__(self) -> str:
        return f"Lead({self.service}, {self.engines})"


class Drop(Struct, frozen=True, tag=True):
    service: str


class Certificates(Struct, frozen=True, tag=True):
    shown: dict[str, str]
    """Each is a chain with its key, in PEM."""
    authorities: str

    def __repr__(self) -> str:
        return "Certificates()"


class Leave(Struct, frozen=True, tag=True):
    """From now on, close each session as soon as it has nothing under way."""


Order = Lead | Drop | Certificates | Leave
