"""What a render takes and gives."""

from collections.abc import Mapping

from msgspec import Struct

from underway.core import Refused


class Template(Struct, frozen=True):
    name: str
    """Where it came from, for messages."""
    text: str


class Setting(Struct, frozen=True, kw_only=True):
    """All that a template sees besides the routes."""

    working_dir: str = "/var/lib/haproxy"
    env: Mapping[str, str] = {}
    default_certificate: str = ""
    """A path, as is the next."""
    default_destination_ca: str = ""


class TemplateError(Refused):
    """The message names the template, and the line and column where there is one."""
