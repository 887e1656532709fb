"""Go templates on the data model of OpenShift's router: rendering them, and migrating older ones."""

from underway.templates.types import Setting, Template, TemplateError

__all__ = ["Setting", "Template", "TemplateError"]
