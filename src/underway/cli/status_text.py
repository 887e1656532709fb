"""The status report, for a person to read."""

from collections.abc import Iterator
from typing import Any

from underway.cli.text import printable

_ALARMS = ("Available", False), ("Healthy", False), ("RestartPending", True), ("DrainBlocked", True)


def render(report: dict[str, Any]) -> str:
    lines = [
        f"{report['topology']} in {report['namespace']} (Underway {report['version']}): {report['message']}"
    ]
    if problem := report["control_plane_problem"]:
        lines.append(f"! The control plane is unreachable, so this may be out of date: {problem}")
    if not report["routers_ready"]:
        lines.append("! No router is ready, so clients cannot connect")
    if report["clusters"]:
        lines += ["", *_clusters(report["clusters"])]
    for subdomain in report["subdomains"]:
        lines += ["", *_subdomain(subdomain, bool(report["clusters"]))]
    return "\n".join(printable(line) for line in lines)


def _clusters(clusters: list[dict[str, Any]]) -> Iterator[str]:
    rows = [["CLUSTER", "STATE", "VERSION", "GATEWAY"]]
    for each in clusters:
        state = each["state"] + ("" if each["silent_s"] is None else f", silent for {each['silent_s']:,}s")
        rows.append([each["name"], state, each["version"] or "-", each["gateway"] or "-"])
    return _table(rows)


def _subdomain(subdomain: dict[str, Any], with_clusters: bool) -> Iterator[str]:
    epoch = f", epoch {subdomain['epoch']}" if subdomain["epoch"] else ""
    verdict = "ready" if subdomain["ready"] else "not ready"
    yield f"{subdomain['name']} ({subdomain['driver']}, {subdomain['durability']}{epoch}): {verdict}"
    rows = [["ENGINE", "ROLE", "STATE", "LAG", "SEEN", "NODE", "IMAGE"]]
    for engine in subdomain["engines"]:
        role = "partner" if engine["name"] == subdomain["partner"] else engine["role"]
        lag = "-" if role == "active" else "?" if engine["lag"] is None else f"{engine['lag']:,}"
        seen = "?" if engine["age_s"] is None else f"{engine['age_s']:.1f}s ago"
        node = f"{engine['cluster'] or '-'}/" * with_clusters + (engine["node"] or "-")
        rows.append([engine["name"], role, engine["state"], lag, seen, node, engine["image"] or "-"])
    yield from _table(rows)
    yield from _datasets(subdomain["datasets"])
    for condition in subdomain["conditions"]:
        state = condition["type"], condition["status"] == "True"
        if state == ("Protected", True):
            yield f"  {condition['message']}"
        elif state == ("Protected", False):
            yield f"  ! Unprotected since {condition['lastTransitionTime']}: {condition['message']}"
        elif state in _ALARMS:
            yield f"  ! {condition['message']}"
    if waiting := subdomain["waiting"]:
        yield f"  Waiting: {waiting['message']}"
        yield f"           since {waiting['since']}, deadline {waiting['deadline']}; next: {waiting['next']}"


def _datasets(datasets: list[dict[str, Any]]) -> Iterator[str]:
    rows = [["DATASET", "STATE", "WANTED", "LOADED", "ROWS", "CHECKSUM"]]
    for each in datasets:
        count = f"{each['rows']:,}" if each["rows"] else None
        cells = (
            each["name"],
            each["state"],
            each["wanted"],
            each["version"],
            count,
            (each["checksum"] or "")[:12],
        )
        rows.append([cell or "-" for cell in cells])
    yield from _table(rows)
    for each in datasets:
        if each["state"] in ("Failed", "Refused"):
            yield f"  ! {each['operator']}: {each['message']}"


def _table(rows: list[list[str]]) -> Iterator[str]:
    """Nothing where there is only the header."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows if len(rows) > 1 else ():
        yield "  " + "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
