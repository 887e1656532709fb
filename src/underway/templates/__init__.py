"""Go templates on the data model of OpenShift's router: rendering them, and migrating older ones."""

from underway.templates.cautions import output_cautions, template_cautions
from underway.templates.guards import guard_rows
from underway.templates.rendering import own_template, render
from underway.templates.rows import Row, host_pattern, route_rows, server_name, winner
from underway.templates.types import Setting, Template, TemplateError
from underway.templates.writing import write_files

__all__ = [
    "Row",
    "Setting",
    "Template",
    "TemplateError",
    "guard_rows",
    "host_pattern",
    "migration",
    "output_cautions",
    "own_template",
    "render",
    "route_rows",
    "server_name",
    "template_cautions",
    "winner",
    "write_files",
]
