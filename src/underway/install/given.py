"""This module reads the values that an install is given, and decides what becomes of the earlier ones."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from underway.core import Refused
from underway.core.yaml import merged
from underway.drivers import all_drivers
from underway.install.chart import chart_folder
from underway.install.reading import read_values
from underway.install.validation import problems

GivenValues = dict[str, Any]

_STARTER = "; `underway init valkey > values.yaml` writes some to start from"
_IMAGE = re.compile(
    r"(?P<repository>([\w.-]+(:\d+)?/)?[a-z0-9][a-z0-9._/-]*)(:(?P<tag>\w[\w.-]*(@sha256:[0-9a-f]{64})?))?",
    re.ASCII,
)


def read_given(files: Sequence[Path]) -> GivenValues:
    """Merge the files as Helm does, so that the later wins. Raise `Refused` unless the result is valid."""
    values: GivenValues = {}
    for file in files:
        try:
            content = read_values(file)
        except Refused as error:
            raise Refused(f"{file}: {error}{'' if file.exists() else _STARTER}") from None
        if not isinstance(content, dict) or content.keys() & {"apiVersion", "kind"}:
            raise Refused(f"{file}: it does not hold values for Underway's chart{_STARTER}")
        values = merged(values, content)
    named = ", ".join(map(str, files))
    if not values:
        # A failed export leaves an empty file, which would stand for the removal of everything.
        raise Refused(f"{named}: it is empty{_STARTER}")
    if found := problems(values, all_drivers()):
        more = f"; and {len(found) - 1} more, which `underway validate` lists" if found[1:] else ""
        raise Refused(f"{named}: {found[0]}{more}")
    return values


def image_values(image: str) -> GivenValues:
    """Return the values for an `--image`. Without a tag, the chart's version is used."""
    if not (parts := _IMAGE.fullmatch(image)):
        raise Refused(f"--image {image!r} is not REPOSITORY[:TAG], such as registry.example.com/underway:1")
    return {"image": {"repository": parts["repository"], "tag": parts["tag"] or ""}}


def next_values(earlier: GivenValues, given: GivenValues | None, image: GivenValues) -> GivenValues:
    """Return the values to install, which are the `earlier` ones if none are given.

    `given` replaces all earlier values but Underway's own image, which is often named outside the files.
    """
    values = earlier if given is None else given
    before, now = earlier.get("image") or {}, values.get("image") or {}
    if "repository" not in now and (kept := {key: before[key] for key in _IMAGE.groupindex if key in before}):
        values = merged({"image": kept}, values)
    return merged(values, image)


def setting(values: GivenValues, section: str, key: str) -> Any:
    """Return a setting from the values, or else the chart's default."""
    defaults: Any = read_values(chart_folder() / "values.yaml")
    return (values.get(section) or {}).get(key) or defaults[section][key]


def subdomain_entries(values: GivenValues) -> list[dict[str, Any]]:
    return (values.get("topology") or {}).get("subdomains") or []


def dropped_settings(earlier: GivenValues, values: GivenValues) -> list[str]:
    """Return the paths that would fall back to defaults, except the image's tag and removed sub-domains."""
    before, now = ({entry["name"]: entry for entry in subdomain_entries(each)} for each in (earlier, values))
    staying = {name: entry for name, entry in before.items() if name in now}
    kept = {("topology", "subdomains"), ("image", "tag"), *_paths(values), *_paths(now)}
    return [".".join(path) for path in (*_paths(earlier), *_paths(staying)) if path not in kept]


def _paths(node: Any, above: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    if isinstance(node, dict):
        for key, value in node.items():
            yield from _paths(value, (*above, key))
    elif node not in (None, ""):
        yield above
