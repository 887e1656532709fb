"""This module renders a template and the routes into the files that HAProxy reads."""

from importlib import resources

from underway.ingress.routes import Routing
from underway.ingress.templates.impl import sandbox
from underway.ingress.templates.impl.paths import certificate_path, destination_ca_path
from underway.ingress.templates.types import Setting, Template

_OWN = "haproxy.config.tmpl"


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
