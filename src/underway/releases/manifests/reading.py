"""This module reads one manifest from its text."""

from dataclasses import dataclass

from underway.api.targets import ChartTarget
from underway.core import Refused, text_of
from underway.core.yaml import Fields, Node, meaning
from underway.releases.manifests.impl.documents import HELM, MAX_BYTES, manifest_tree
from underway.releases.manifests.impl.schema import SCHEMAS, manifest_shape
from underway.releases.manifests.impl.shapes import differences, find, items_at, shown, text_at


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
        root = manifest_tree(content if isinstance(content, str) else _decoded(content))
        if not (problems := _problems(root)):
            return _manifest(origin, root)
    except Refused as error:
        problems = [str(error)]
    raise Malformed(origin, problems)


def _decoded(content: bytes) -> str:
    if len(content) > MAX_BYTES:
        raise Refused(f"it is over {MAX_BYTES // 1024} KiB")
    return text_of(content)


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
        values=meaning(values, HELM) if isinstance(values, Fields) else {},
        depends_on=tuple(dict.fromkeys(text_at(each, "name") or text_at(each) for each in edges)),
    )
    return Chart(written, node.line)
