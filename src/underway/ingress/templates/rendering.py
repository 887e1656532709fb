"""This module renders a template into HAProxy's files, and warns of what they may still get wrong."""

import re
from collections.abc import Mapping
from importlib import resources

from underway.ingress.routes import Routing
from underway.ingress.routes.model import ALLOWLISTS
from underway.ingress.templates.impl import sandbox
from underway.ingress.templates.impl.paths import certificate_path, destination_ca_path
from underway.ingress.templates.types import Setting, Template

_OWN = "haproxy.config.tmpl"

_DEFAULT_ALPN = re.compile(r"^[ \t]*bind(?![^#\n]*[ \t-]alpn\b)[^#\n]*[ \t]ssl(?![\w-])", re.MULTILINE)


async def render(template: Template, routing: Routing, setting: Setting) -> dict[str, str]:
    """Return the content of each file, by its path under the working directory. Nothing is written.

    Raise TemplateError if the template fails, or Unavailable if no process can be started.
    """
    # The routing is copied because it is sent bit by bit, while its owner may go on changing it.
    routing = Routing(dict(routing.routes), dict(routing.endpoints))
    files = await sandbox.run(template, routing, setting)
    for key, route in routing.routes.items():
        if route.certificate:
            parts = (route.private_key, route.certificate, route.ca_certificate)
            files[certificate_path(key)] = "".join(f"{part.rstrip()}\n" for part in parts if part)
        if route.destination_ca:
            files[destination_ca_path(key)] = route.destination_ca
    return files


def own_template() -> Template:
    return Template(_OWN, resources.files(__package__).joinpath(_OWN).read_text(encoding="utf-8"))


def template_cautions(template: Template) -> list[str]:
    names = [each.rpartition("/")[2] for each in ALLOWLISTS]
    if any(name in template.text for name in names):
        return []
    return [f"{template.name} mentions neither {' nor '.join(names)}, so a route with one is open to all"]


def output_cautions(files: Mapping[str, str]) -> list[str]:
    if _DEFAULT_ALPN.search(files.get("conf/haproxy.config", "")):
        return ["a bind line offers HTTP/2 with every certificate; `underway router migrate` adds no-alpn"]
    return []
