"""This module warns of what a template that renders well may still get wrong."""

import re
from collections.abc import Mapping

from underway.ingress.routes.model import ALLOWLISTS
from underway.ingress.templates.types import Template

_NO_ALPN = re.compile(r"^[^#\n]*[ \t]no-alpn(?![\w-])", re.MULTILINE)


def template_cautions(template: Template) -> list[str]:
    names = [each.rpartition("/")[2] for each in ALLOWLISTS]
    if any(name in template.text for name in names):
        return []
    return [f"{template.name} mentions neither {' nor '.join(names)}, so a route with one is open to all"]


def output_cautions(files: Mapping[str, str]) -> list[str]:
    if _NO_ALPN.search(files.get("conf/haproxy.config", "")):
        return ["HAProxy 2.6 refuses no-alpn; `underway router migrate` removes it from the template"]
    return []
