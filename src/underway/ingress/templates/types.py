"""What a render and a migration take and give."""

from collections.abc import Mapping

from msgspec import Struct

from underway.core.errors import Refused

USUAL_WORKING_DIR = "/var/lib/haproxy"


class Template(Struct, frozen=True):
    name: str
    """Where it came from, for messages."""
    text: str


class Setting(Struct, frozen=True, kw_only=True):
    """All that a template sees besides the routes."""

    working_dir: str = USUAL_WORKING_DIR
    env: Mapping[str, str] = {}
    default_certificate: str = ""
    """A path, as is the next."""
    default_destination_ca: str = ""


class TemplateError(Refused):
    """The message names the template, and the line and column where there is one."""


class Note(Struct, frozen=True):
    """A line of a migrated template that needs a person."""

    line: int
    original_line: int
    text: str


class Migration(Struct, frozen=True):
    text: str
    notes: tuple[Note, ...]
