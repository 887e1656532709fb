"""This module implements `underway release inspect`."""

from collections.abc import Iterator
from pathlib import Path

from underway.api.targets import Target
from underway.cli.options import DEFAULTS, Options
from underway.cli.text import table
from underway.core import Refused, read_up_to
from underway.releases.manifests import MAX_BYTES, Manifest, kubernetes_objection, read_manifest, target_of


def inspect(
    manifest: Path,
    /,
    *,
    core: Path | None = None,
    from_kubernetes: str | None = None,
    options: Options = DEFAULTS,
) -> None:
    """Check a release manifest offline, and show what it comes to.

    Example: `underway release inspect solution.yaml --core core.yaml`

    Args:
        manifest: A core manifest, or a solution.
        core: The core manifest of a solution.
        from_kubernetes: The version that the nodes run. Fails on a downgrade or a skipped minor.
    """
    target = _target(_read(manifest), _read(core) if core else None)
    if from_kubernetes is not None and (
        objection := kubernetes_objection(from_kubernetes, target.kubernetes or from_kubernetes)
    ):
        raise Refused(objection)
    report = {
        "os": target.os_image,
        "kubernetes": target.kubernetes,
        "charts": [
            {
                "chart": each.chart,
                "version": each.version,
                "namespace": each.namespace,
                "depends_on": each.depends_on,
            }
            for each in target.charts
        ],
        "extensions": target.extensions,
    }
    options.emit_lines(report, _lines(target))


def _read(file: Path) -> Manifest:
    return read_manifest(str(file), read_up_to(file, MAX_BYTES + 1, str(file)))


def _target(named: Manifest, core: Manifest | None) -> Target:
    if named.core_image and not core:
        raise Refused(
            f"{named.origin} is a solution; its OS, Kubernetes and first charts are in the core manifest "
            f"of {named.core_image}. Give that file with --core"
        )
    if core and not named.core_image:
        raise Refused(f"{named.origin} is a core manifest itself; --core goes with a solution")
    return target_of(core, named) if core else target_of(named)


def _lines(target: Target) -> Iterator[str]:
    yield f"OS:          {target.os_image}"
    yield f"Kubernetes:  {target.kubernetes or 'left as it is'}"
    if target.extensions:
        yield f"Extensions:  {', '.join(target.extensions)} (a Release does not install them)"
    yield f"Charts:      {'in the order of their upgrade' if target.charts else 'none'}"
    rows = [["CHART", "VERSION", "NAMESPACE", "AFTER"]]
    for each in target.charts:
        rows.append([each.chart, each.version, each.namespace or "-", ", ".join(each.depends_on) or "-"])
    yield from table(rows)
