"""This module reads one manifest, or a chart's values, from text."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from underway.api import ChartTarget
from underway.core import Refused, text_of
from underway.core.yaml import Dialect, Fault, Fields, Node, is_null, meaning, parse_trees
from underway.releases.manifests.impl.schema import SCHEMAS, manifest_shape
from underway.releases.manifests.impl.shapes import differences, find, items_at, shown, text_at

MAX_BYTES = 256 * 1024
"""This limit and the dialect's are tight, since the masters read the documents in their own memory."""
_HELM = Dialect("Helm", max_nodes=20_000, max_characters=MAX_BYTES, max_depth=48, takes_octal=True)


@dataclass(frozen=True)
class Chart:
    written: ChartTarget
    """The chart's repository may still be a name, and its dependencies may be in no manifest."""
    line: int


@dataclass(frozen=True)
class Manifest:
    origin: str
    core_image: str | None
    """Only a solution names a core image."""
    os_image: str
    """The OS image is empty in a solution."""
    kubernetes: str | None
    charts: tuple[Chart, ...]
    repositories: dict[str, str]
    extensions: tuple[str, ...]


class Malformed(Refused):
    def __init__(self, origin: str, problems: list[str]) -> None:
        more = f" (and {len(problems) - 1:,} more)" if problems[1:] else ""
        super().__init__(f"{origin}: {problems[0]}{more}")
        self.problems = problems


def read_manifest(origin: str, content: bytes | str) -> Manifest:
    """Parse and check a manifest. `origin` names the manifest in messages."""
    try:
        root = _manifest_tree(content if isinstance(content, str) else _decoded(content))
        if not (problems := _problems(root)):
            return _manifest(origin, root)
    except Refused as error:
        problems = [str(error)]
    raise Malformed(origin, problems)


def _manifest_tree(text: str) -> Node:
    if not (documents := _trees(text)):
        raise Refused("it is empty")
    if len(documents) > 1:
        raise Fault(documents[1].line, "a second document begins; give each manifest a file of its own")
    return documents[0]


def values_documents(text: str) -> Iterator[dict[str, Any]]:
    """Yield the documents of a values file, weakest first."""
    for document in _trees(text):
        if not isinstance(document, Fields):
            raise Fault(document.line, "it is not a map")
        yield meaning(document, _HELM)


def _trees(text: str) -> list[Node]:
    _check_size(text)
    return [each for each in parse_trees(text, _HELM) if not is_null(each)]


def _decoded(content: bytes) -> str:
    _check_size(content)
    return text_of(content)


def _check_size(content: bytes | str) -> None:
    if len(content) > MAX_BYTES:
        raise Refused(f"it is over {MAX_BYTES // 1024} KiB")


def _problems(root: Node) -> list[str]:
    if kind := text_at(root, "kind"):
        return [f"it is a resource of kind {shown(kind)}, not a release manifest"]
    schema = text_at(root, "schema") or SCHEMAS[0]
    if schema not in SCHEMAS and (node := find(root, "schema")):
        return [f"line {node.line}: schema {shown(schema)} is unknown; there are {' and '.join(SCHEMAS)}"]
    shape = manifest_shape(schema, solution=find(root, "corePlatform") is not None)
    return [f"line {line}: {problem}" for line, problem in differences(root, shape, "the manifest")]


def _manifest(origin: str, root: Node) -> Manifest:
    parts = find(root, "components")
    repositories = items_at(parts, "helm", "repositories")
    return Manifest(
        origin=origin,
        core_image=text_at(root, "corePlatform", "image") or None,
        os_image=text_at(parts, "operatingSystem", "image", "base").removeprefix("oci://"),
        kubernetes=text_at(parts, "kubernetes", "version") or None,
        charts=tuple(_chart(each) for each in items_at(parts, "helm", "charts")),
        repositories={text_at(each, "name"): text_at(each, "url") for each in repositories},
        extensions=tuple(text_at(each, "name") for each in items_at(parts, "systemd", "extensions")),
    )


def _chart(node: Node) -> Chart:
    values = find(node, "values")
    edges = [each for each in items_at(node, "dependsOn") if text_at(each, "type") != "sysext"]
    written = ChartTarget(
        chart=text_at(node, "chart"),
        version=text_at(node, "version"),
        namespace=text_at(node, "namespace") or None,
        repository=text_at(node, "repository") or None,
        values=meaning(values, _HELM) if isinstance(values, Fields) else {},
        depends_on=tuple(dict.fromkeys(text_at(each, "name") or text_at(each) for each in edges)),
    )
    return Chart(written, node.line)
