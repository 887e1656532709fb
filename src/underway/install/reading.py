"""This module reads values as Helm would, and refuses a file that Helm would silently misread."""

from pathlib import Path
from typing import Any

from underway.core import Refused, read_up_to, text_of
from underway.core.yaml import Dialect, parse_documents
from underway.install.chart import chart_folder

GivenValues = dict[str, Any]

MAX_BYTES = 1 << 20
_HELM = Dialect("Helm", max_nodes=200_000, max_characters=16 * MAX_BYTES, may_quote=True)


def read_values(file: Path) -> object:
    content = read_up_to(file, MAX_BYTES + 1)
    _require_size(content)
    return values_in(text_of(content))


def values_in(text: str) -> object:
    _require_size(text.encode())
    first, *later = parse_documents(text, _HELM) or [None]
    if any(each is not None for each in later):
        raise Refused("it has several documents, and Helm 3 reads only the first; join them, without ---")
    return {} if first is None else first


def default_values() -> Any:
    return read_values(chart_folder() / "values.yaml")


def section(values: GivenValues, key: str) -> GivenValues:
    """Return the map under `key`. A key with nothing after it means the same as no key."""
    return values.get(key) or {}


def setting(values: GivenValues, section_key: str, key: str) -> Any:
    """Return a setting from the values, or else the chart's default."""
    return section(values, section_key).get(key) or default_values()[section_key][key]


def subdomain_entries(values: GivenValues) -> list[dict[str, Any]]:
    return section(values, "topology").get("subdomains") or []


def _require_size(content: bytes) -> None:
    if len(content) > MAX_BYTES:
        raise Refused(f"it is over {MAX_BYTES >> 20} MiB, which is the limit for a values file")
