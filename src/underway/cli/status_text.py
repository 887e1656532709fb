"""The status report, for a person to read."""

from collections.abc import Iterator
from typing import Any

from underway.cli.release_status import release_lines
from underway.cli.text import printable, table, waiting_lines

_ALARMS = ("Available", False), ("Healthy", False), ("RestartPending", True), ("DrainBlocked", True)
_ROUTES_SHOWN = 100
_LONGEST_ADDRESS = 60


def render(report: dict[str, Any]) -> str:
    if report["topology"]:
        lines = _topology(report)
    elif report["member"]:
        lines = [f"A member in {report['namespace']}; give the hub's context for the sub-domains"]
    else:
        lines = [f"The ingress alone in {report['namespace']}"]
    if report["ingress"]:
        lines += ["", *_ingress(report["ingress"])]
    return "\n".join(printable(line) for line in lines)


def _topology(report: dict[str, Any]) -> list[str]:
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
    return [*lines, *release_lines(report["releases"])]


def _clusters(clusters: list[dict[str, Any]]) -> Iterator[str]:
    rows = [["CLUSTER", "STATE", "VERSION", "GATEWAY"]]
    for each in clusters:
        state = each["state"] + ("" if each["silent_s"] is None else f", silent for {each['silent_s']:,}s")
        rows.append([each["name"], state, each["version"] or "-", each["gateway"] or "-"])
    return table(rows)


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
    yield from table(rows)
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
        yield from waiting_lines(waiting)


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
    yield from table(rows)
    for each in datasets:
        if each["state"] in ("Failed", "Refused"):
            yield f"  ! {each['operator']}: {each['message']}"


def _ingress(ingress: dict[str, Any]) -> Iterator[str]:
    replicas = ingress["replicas"]
    troubles = dict.fromkeys(trouble for each in replicas for trouble in each["troubles"])
    serving = sum(bool(each["serving"]) for each in replicas)
    verdict = "in trouble" if troubles else ingress["message"]
    yield f"ingress ({serving} of {len(replicas)} replicas serve): {verdict}"
    yield from (f"  ! {trouble}" for trouble in troubles)
    yield from (f"  ! {each['problem']}" for each in replicas if each["problem"])
    if ingress["routes"] is None:
        yield f"  ! The routes are unknown: {ingress['routes_problem']}"
    else:
        yield from _routes(ingress["routes"])


def _routes(routes: list[dict[str, Any]]) -> Iterator[str]:
    """Where not all fit, those that are rejected, pending or split come first."""
    ranked = sorted(
        routes, key=lambda each: (each["admitted"], not each["pending"], len(each["services"]) < 2)
    )
    shown = ranked[:_ROUTES_SHOWN]
    rows = [["ROUTE", "ADDRESS", "TLS", "SPLIT"]]
    for each in shown:
        address = each["host"] + each["path"] or "-"
        if len(address) > _LONGEST_ADDRESS:
            address = f"{address[: _LONGEST_ADDRESS - 3]}..."
        split = ", ".join(map(_share, each["services"])) if each["admitted"] else "rejected"
        if each["pending"]:
            split = f"pending a reload, then {split}"
        rows.append([f"{each['namespace']}/{each['name']}", address, each["termination"] or "-", split])
    yield from table([[printable(cell) for cell in row] for row in rows])
    if len(routes) > len(shown):
        yield f"  and {len(routes) - len(shown):,} more, which -o json shows"
    for each in shown:
        if not each["admitted"]:
            yield f"  ! {each['namespace']}/{each['name']}: {each['reason']}: {each['message']}"


def _share(service: dict[str, Any]) -> str:
    count = service["endpoints"]
    endpoints = f"{count or 'no'} endpoint{'s' * (count != 1)}"
    return f"{service['service']} {service['share']:.1%} (weight {service['weight']}, {endpoints})"
