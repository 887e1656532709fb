"""Go templates on the data model of OpenShift's router: rendering them, and migrating older ones."""

from underway.templates.rendering import own_template, render
from underway.templates.types import Setting, Template, TemplateError
from underway.templates.writing import write_files

__all__ = ["Setting", "Template", "TemplateError", "own_template", "render", "write_files"]
