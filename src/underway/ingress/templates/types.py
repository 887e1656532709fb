"""This module defines the inputs and results of a render and of a migration."""

from collections.abc import Mapping

from msgspec import Struct

from underway.core.errors import Refused

USUAL_WORKING_DIR = "/var/lib/haproxy"


class Template(Struct, frozen=True):
    name: str
    """The name says where the template came from, for messages."""
    text: str


class Setting(Struct, frozen=True, kw_only=True):
    """A Setting holds all that a template sees besides the routes."""

    working_dir: str = USUAL_WORKING_DIR
    env: Mapping[str, str] = {}
    default_certificate: str = ""
    """This field and the next are paths of files."""
    default_destination_ca: str = ""


class TemplateError(Refused):
    """The message names the template, and the line and column where there is one."""


class Note(Struct, frozen=True):
    """A Note marks a line of a migrated template that a person must look at."""

    line: int
    original_line: int
    text: str


class Migration(Struct, frozen=True):
    text: str
    notes: tuple[Note, ...]
