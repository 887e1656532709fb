"""This module implements `underway validate`."""

import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from underway.api import RELEASE
from underway.cli.options import DEFAULTS, Options
from underway.core import Refused
from underway.drivers import all_drivers
from underway.ingress.routes import (
    Document,
    documents_in,
    is_meant_as_route,
    kinds_of,
    objects_in,
    read_content,
    review_routes,
)
from underway.install import lacks_subdomains, problems, release_problems, subdomain_entries, values_in
from underway.releases.manifests import manifest_problems

_SHOWN = 20
_LIKE_OBJECTS = re.compile("^kind:|apiVersion", re.MULTILINE)


@dataclass(frozen=True)
class _Finding:
    problems: Sequence[str] = ()
    notes: Sequence[str] = ()
    """Notes do not make the file invalid."""
    summary: str = ""
    """The summary is printed after the word "valid"."""
    facts: dict[str, Any] = field(default_factory=dict)
    """The facts are added to the JSON output."""


@dataclass(frozen=True)
class _Checker:
    name: str
    recognises: Callable[[Document], bool]
    check: Callable[[Sequence[Document], str], _Finding]
    """The check gets every document of the file, and the file's content. It may raise `Refused`."""


def _check_routes(documents: Sequence[Document], _: str) -> _Finding:
    objects = objects_in(documents)
    names = [each.full_name for each in objects.routes]
    return _Finding(*review_routes(objects), f"Routes: {len(names)}", {"routes": names})


def _is_release(document: Document) -> bool:
    return document.kind.lower() == RELEASE.name.lower()


def _check_releases(documents: Sequence[Document], _: str) -> _Finding:
    releases = list(filter(_is_release, documents))
    found = [
        f"{each.place}: {problem}" if documents[1:] else problem
        for each in releases
        for problem in release_problems(each.body)
    ]
    names = [] if found else [str(each.body["metadata"]["name"]) for each in releases]
    return _Finding(found, summary=f"Releases: {', '.join(names)}", facts={"releases": names})


def _is_manifest(document: Document) -> bool:
    body = document.body
    return not document.kind and isinstance(body, dict) and ("components" in body or "corePlatform" in body)


def _check_manifest(_: Sequence[Document], content: str) -> _Finding:
    return _Finding(manifest_problems(content), summary="a release manifest")


_CHECKERS = (
    _Checker("Routes", is_meant_as_route, _check_routes),
    _Checker("Releases", _is_release, _check_releases),
    _Checker("release manifest", _is_manifest, _check_manifest),
)
"""Each checker that recognises a document checks the file. If none does, a file with no kind is values."""


def validate(*files: Path, options: Options = DEFAULTS) -> None:
    """Check values for the chart, Routes, Releases and release manifests, offline.

    Example: `underway validate values.yaml routes.yaml`

    Args:
        files: The files. Each is checked by itself, as what it holds.
    """
    if not files:
        raise Refused("name at least one file")
    findings = [(file, _check(file)) for file in files]
    valid = not any(each.problems for _, each in findings)
    results = [
        {"file": str(file), "problems": each.problems, "notes": each.notes, **each.facts}
        for file, each in findings
    ]
    lines = [f"{file}: {line}" for file, each in findings for line in _lines(each)]
    options.emit_lines({"valid": valid, "files": results}, lines)
    if not valid:
        sys.exit(1)


def _check(file: Path) -> _Finding:
    try:
        content = read_content(file)
        documents = documents_if_objects(content, file)
        if checkers := [checker for checker in _CHECKERS if any(map(checker.recognises, documents))]:
            return _joined([checker.check(documents, content) for checker in checkers])
    except Refused as error:
        return _Finding([str(error)])
    if kinds := kinds_of(documents):
        known = ", ".join(checker.name for checker in _CHECKERS)
        return _Finding([f"it has no {known} or values to check; kinds skipped: {kinds}"])
    if any(isinstance(each.body, dict) and "apiVersion" in each.body for each in documents):
        return _Finding(
            ["it has an apiVersion but no kind; add one, such as `kind: Release` or `kind: Route`"]
        )
    return _check_values(content)


def documents_if_objects(content: str, file: Path) -> list[Document]:
    """Return the file's documents, or an empty list if it is unreadable and may hold values.

    The reader of values explains a fault better, but it quotes lines, so it gets no file that looks like
    objects.
    """
    try:
        return documents_in(content, file)
    except Refused:
        if _LIKE_OBJECTS.search(content):
            raise
        return []


def _check_values(content: str) -> _Finding:
    try:
        values: Any = values_in(content)
        found = problems(values, all_drivers())
    except Refused as error:
        values, found = None, [str(error)]
    names = [] if found else [entry["name"] for entry in subdomain_entries(values)]
    notes = [] if found or values else ["it is empty"]
    if values and not found and lacks_subdomains(values):
        notes.append("it has no topology.subdomains, which a hub must get from another file")
    return _Finding(found, notes, f"sub-domains: {', '.join(names) or 'none'}", {"subdomains": names})


def _joined(findings: Sequence[_Finding]) -> _Finding:
    return _Finding(
        [line for each in findings for line in each.problems],
        [line for each in findings for line in each.notes],
        "; ".join(each.summary for each in findings),
        {name: fact for each in findings for name, fact in each.facts.items()},
    )


def _lines(finding: _Finding) -> list[str]:
    verdict = _first(finding.problems) or [f"valid; {finding.summary}"]
    return verdict + [f"note: {line}" for line in _first(finding.notes)]


def _first(lines: Sequence[str]) -> list[str]:
    return [*lines[:_SHOWN], *([f"and {len(lines) - _SHOWN} more"] if len(lines) > _SHOWN else [])]
