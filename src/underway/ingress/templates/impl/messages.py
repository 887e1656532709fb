"""This module defines the messages to and from a render's process. Each is preceded by its length."""

from collections.abc import Mapping

import msgspec
from msgspec import Struct

from underway.ingress.routes.model import AdmittedRoute, Endpoint
from underway.ingress.templates.types import Setting, Template

LENGTH_BYTES = 4


class Limits(Struct, frozen=True):
    cpu_s: float
    wall_s: float
    memory_bytes: int
    output_bytes: int


class Routes(Struct, tag=True):
    routes: dict[str, AdmittedRoute]


class Services(Struct, tag=True):
    endpoints: dict[str, tuple[Endpoint, ...]]


class Start(Struct, tag=True):
    """This is the last message that the process is sent."""

    template: Template
    setting: Setting
    limits: Limits


class Piece(Struct, tag=True):
    """A Piece carries the next part of a file."""

    path: str
    text: str


class End(Struct, tag=True):
    error: str = ""


def framed(message: Routes | Services | Start | Piece | End) -> bytes:
    body = msgspec.msgpack.encode(message, enc_hook=_plain)
    return len(body).to_bytes(LENGTH_BYTES) + body


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    raise NotImplementedError
