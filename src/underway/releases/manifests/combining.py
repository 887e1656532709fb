"""This module builds the target from a core manifest, and from the solution on top of it, if any."""

from collections.abc import Mapping, Sequence

import msgspec

from underway.api import ChartTarget, Target
from underway.core import Refused
from underway.releases.manifests.impl.schema import URL
from underway.releases.manifests.impl.shapes import shown
from underway.releases.manifests.reading import Chart, Malformed, Manifest, read_manifest

MAX_TARGET_BYTES = 512 * 1024
"""The target is measured as JSON. The limit is half of what a ConfigMap holds."""

_Charts = Mapping[str, tuple[Manifest, Chart]]


def target_of(core: Manifest, solution: Manifest | None = None) -> Target:
    if core.core_image and solution:
        raise Refused(f"{solution.origin} needs a core manifest, but {core.origin} is a solution too")
    if core.core_image:
        raise Refused(f"{core.origin} is a solution, and its core manifest {core.core_image} is missing")
    if solution and not solution.core_image:
        raise Refused(f"{solution.origin} and {core.origin} are both core manifests")
    manifests = [core, solution] if solution else [core]
    charts = _charts(manifests)
    target = Target(
        os_image=core.os_image,
        kubernetes=core.kubernetes,
        charts=tuple(_settled(name, charts, manifests) for name in _chart_order(manifests)),
        extensions=tuple(dict.fromkeys(name for each in manifests for name in each.extensions)),
    )
    if (size := len(msgspec.json.encode(target))) > MAX_TARGET_BYTES:
        problem = f"with its values it comes to {size:,} bytes; the limit is {MAX_TARGET_BYTES:,}"
        raise Malformed(manifests[-1].origin, [problem])
    return target


def manifest_problems(content: bytes | str) -> list[str]:
    """Check one manifest by itself, offline, and return its problems.

    A solution is judged without its core, which may name repositories for it.
    """
    try:
        manifest = read_manifest("", content)
        if manifest.core_image:
            _chart_order([manifest])
        else:
            target_of(manifest)
    except Malformed as error:
        return error.problems
    return []


def _chart_order(manifests: Sequence[Manifest]) -> list[str]:
    """Return the charts in the order in which they are listed, but each after those it depends on."""
    charts = _charts(manifests)
    done: dict[str, None] = {}

    def visit(name: str, path: list[str]) -> None:
        manifest, chart = charts[name]
        if name in path:
            cycle = " -> ".join([*path[path.index(name) :], name])
            raise Malformed(manifest.origin, [f"line {chart.line}: the dependencies form a cycle: {cycle}"])
        for dependency in chart.written.depends_on:
            if dependency in charts and dependency not in done:
                visit(dependency, [*path, name])
        done[name] = None

    for name in charts:
        visit(name, [])
    return list(done)


def _charts(manifests: Sequence[Manifest]) -> _Charts:
    """Return the charts by name. A solution's chart takes the place of the core's chart of that name."""
    return {chart.written.chart: (each, chart) for each in manifests for chart in each.charts}


def _settled(name: str, charts: _Charts, manifests: Sequence[Manifest]) -> ChartTarget:
    manifest, chart = charts[name]
    known = {key: url for each in (*manifests, manifest) for key, url in each.repositories.items()}
    if (repository := chart.written.repository) and not URL.fullmatch(known.get(repository, repository)):
        # What is meant for a URL may hold a password.
        what = "its repository" if "@" in repository else f"repository {shown(repository)}"
        problem = f"line {chart.line}: chart {name}: {what} is neither in repositories nor a URL"
        raise Malformed(manifest.origin, [problem])
    return msgspec.structs.replace(
        chart.written,
        repository=known.get(repository, repository).rstrip("/") if repository else None,
        depends_on=tuple(each for each in chart.written.depends_on if each in charts),
    )
