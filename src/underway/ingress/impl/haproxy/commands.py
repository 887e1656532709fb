"""This module builds commands for HAProxy's runtime API, each with the reply that means success."""

from msgspec import Struct

from underway.core.haproxy import with_payload


class Command(Struct, frozen=True, gc=False):
    text: str
    success: str = ""
    """A successful reply contains this text. It is empty for most commands, which succeed in silence."""

    def __repr__(self) -> str:
        """Show the command without its payload, which may be a key."""
        return self.text.partition("\n")[0]

    def succeeded(self, reply: str) -> bool:
        return self.success in reply if self.success else not reply


MAX_PEM_BYTES = 30_000
"""A command must fit in one of HAProxy's buffers."""


def new_authority(name: str, pem: str) -> list[Command]:
    return [
        Command(f"new ssl ca-file {name}", "New CA file created"),
        Command(_with_pem(f"set ssl ca-file {name}", pem), "transaction created"),
        Command(f"commit ssl ca-file {name}", "Success!"),
    ]


def new_certificate(listing: str, name: str, pem: str, entry: str) -> list[Command]:
    return [
        Command(f"new ssl cert {name}", "New empty certificate store"),
        *replace_certificate(name, pem),
        Command(with_payload(f"add ssl crt-list {listing}", f"{name} {entry}"), "Success!"),
    ]


def replace_certificate(name: str, pem: str) -> list[Command]:
    return [
        Command(_with_pem(f"set ssl cert {name}", pem), "Transaction created"),
        Command(f"commit ssl cert {name}", "Success!"),
    ]


def delete_certificate(listing: str, name: str) -> list[Command]:
    return [
        Command(f"del ssl crt-list {listing} {name}", "deleted in crtlist"),
        Command(f"del ssl cert {name}", "deleted!"),
    ]


def _with_pem(command: str, pem: str) -> str:
    return with_payload(command, "\n".join(line for line in pem.splitlines() if line.strip()))
