"""This module reads the values that an install is given, and decides what becomes of the earlier ones."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from underway.core import Refused
from underway.core.yaml import merged
from underway.drivers import all_drivers, capabilities_of
from underway.install.reading import GivenValues, read_values, section, subdomain_entries
from underway.install.validation import NO_SUBDOMAINS, lacks_subdomains, problems

_STARTER = "; `underway init valkey > values.yaml` writes some to start from"
_DEFAULT_ENGINES = 2
_PROTECTIVE = ("gateway", "router.tlsSecret", "routes.defaultCertificate", "routes.destinationCA")
"""Without these, a cluster loses its link to the others or its certificates."""
_SERVICES = "service", "readService", "pool.service"
_IMAGE = re.compile(
    r"(?P<repository>([\w.-]+(:\d+)?/)?[a-z0-9][a-z0-9._/-]*)(:(?P<tag>\w[\w.-]*(@sha256:[0-9a-f]{64})?))?",
    re.ASCII,
)


def read_given(files: Sequence[Path], read: Callable[[Path], object] = read_values) -> GivenValues:
    """Merge the files as Helm does, so that the later wins. Raise `Refused` unless the result is valid."""
    values: GivenValues = {}
    for file in files:
        try:
            content = read(file)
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
    if lacks_subdomains(values):
        raise Refused(f"{named}: {NO_SUBDOMAINS}")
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
    if given is None and lacks_subdomains(values):
        values = merged(values, {"topology": {"subdomains": []}})
    before, now = section(earlier, "image"), section(values, "image")
    if "repository" not in now and (kept := {key: before[key] for key in _IMAGE.groupindex if key in before}):
        values = merged({"image": kept}, values)
    return merged(values, image)


def dropped_settings(earlier: GivenValues, values: GivenValues) -> list[str]:
    """Return the paths that would fall back to defaults, except the image's tag and removed sub-domains."""
    before, now = ({entry["name"]: entry for entry in subdomain_entries(each)} for each in (earlier, values))
    staying = {name: entry for name, entry in before.items() if name in now}
    kept = {("topology", "subdomains"), ("image", "tag"), *_paths(values), *_paths(now)}
    return [".".join(path) for path in (*_paths(earlier), *_paths(staying)) if path not in kept]


def weakened_settings(earlier: GivenValues, values: GivenValues) -> list[str]:
    """Return those of the dropped settings without which data is less safe, or clients are cut off."""
    protective = set(_PROTECTIVE)
    for entry in subdomain_entries(earlier):
        config = capabilities_of(entry["driver"]).protective_config
        matters = {
            "durability": entry.get("durability") == "strict",
            "engines": entry.get("engines", 0) > _DEFAULT_ENGINES,
            "constraints": bool(entry.get("constraints")),
            "clientTls": entry.get("clientTls"),
            "pool.enabled": section(entry, "pool").get("enabled"),
            **{f"{key}.loadBalancerSourceRanges": True for key in _SERVICES},
            **{f"{key}.annotations": True for key in _SERVICES},
            **{f"config.{key}": True for key in config},
        }
        protective |= {f"{entry['name']}.{path}" for path, does in matters.items() if does}
    within = tuple(f"{path}." for path in protective)
    return [path for path in dropped_settings(earlier, values) if f"{path}.".startswith(within)]


def _paths(node: Any, above: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    if isinstance(node, dict):
        for key, value in node.items():
            yield from _paths(value, (*above, key))
    elif node not in (None, ""):
        yield above
