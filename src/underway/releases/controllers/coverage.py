"""This module says which fields the executors cover. They refuse all others, and the agent foresees that."""

from typing import Any, TypeVar

import msgspec

from underway.api import Part
from underway.core import Refused
from underway.releases.controllers.helm_charts import HelmChartSpec

S = TypeVar("S", bound=Part)


def read_chart_spec(written: dict[str, Any]) -> HelmChartSpec:
    spec = read_spec(written, HelmChartSpec)
    # The type has these two fields only for code that reads them.
    if spec.set or spec.driver not in ("", "secret"):
        raise Refused(f"Underway's executors do not cover spec.{'set' if spec.set else 'driver'}")
    return spec


def read_spec(written: dict[str, Any], type_: type[S], path: str = "spec") -> S:
    """Convert a spec to `type_`, and raise `Refused` if it asks for more than that type holds.

    To go on without those fields would do something other than what was asked.
    """
    try:
        spec = msgspec.convert(written, type_)
    except msgspec.ValidationError as error:
        raise Refused(str(error).replace("`$", f"`{path}")) from None
    if beyond := _beyond(written, spec, path):
        raise Refused(f"Underway's executors do not cover {', '.join(beyond)}")
    return spec


def _beyond(written: Any, read: object, path: str) -> list[str]:
    if isinstance(read, tuple):
        return [found for pair in zip(written, read, strict=True) for found in _beyond(*pair, f"{path}[]")]
    if not isinstance(read, Part):
        return []
    known = {each.encode_name: getattr(read, each.name) for each in msgspec.structs.fields(read)}
    found = []
    for key, value in written.items():
        if key in known:
            found += _beyond(value, known[key], f"{path}.{key}")
        elif value:
            found.append(f"{path}.{key}")
    return found
