"""This package renders Go templates on the data model of OpenShift's router, and migrates older ones."""

from underway.ingress.templates.rendering import output_cautions, own_template, render, template_cautions
from underway.ingress.templates.rows import Row, guard_rows, host_pattern, route_rows, server_name, winner
from underway.ingress.templates.types import Setting, Template, TemplateError
from underway.ingress.templates.writing import write_files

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
