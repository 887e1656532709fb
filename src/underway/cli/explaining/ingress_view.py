"""This module lays out the ingress and its routes in `status`."""

from typing import Any

from underway.cli.explaining.wording import MARKS, bar, more, styled
from underway.cli.screen import Node, Span, line

_ROUTES_SHOWN = 100
_LONGEST_ADDRESS = 60
_BAR = 10


def ingress_node(ingress: dict[str, Any]) -> Node:
    replicas, routes = ingress["replicas"], ingress["routes"]
    troubles = dict.fromkeys(trouble for each in replicas for trouble in each["troubles"])
    serving = sum(bool(each["serving"]) for each in replicas)
    mark = "failure" if troubles else "well" if ingress["ready"] else "progress"
    text = line(
        ("ingress", "bold"),
        (f" ({serving} of {len(replicas)} replicas serve)", "dim"),
        ": ",
        styled("in trouble" if troubles else ingress["message"], mark),
    )
    problems = [each["problem"] for each in replicas if each["problem"]]
    if routes is None:
        problems.append(f"The routes are unknown: {ingress['routes_problem']}")
    children = [Node(line(each), mark=MARKS["unknown"]) for each in problems]
    # Where not all fit, those that are rejected, pending or split come first.
    ranked = sorted(routes or (), key=lambda r: (r["admitted"], not r["pending"], len(r["services"]) < 2))
    children += [*map(route_node, ranked[:_ROUTES_SHOWN]), *more(len(ranked) - _ROUTES_SHOWN)]
    return Node(text, children, MARKS[mark])


def route_node(route: dict[str, Any]) -> Node:
    name, services = f"{route['namespace']}/{route['name']}", route["services"]
    if not route["admitted"]:
        return Node(line(f"{name}: {route['reason']}: {route['message']}"), mark=MARKS["warning"])
    address = route["host"] + route["path"] or "-"
    if len(address) > _LONGEST_ADDRESS:
        address = f"{address[: _LONGEST_ADDRESS - 3]}..."
    spans: list[Span] = [name, "  ", (f"{address} {route['termination']}".strip(), "dim"), "  "]
    mark = "well" if any(each["share"] for each in services) else "warning"
    if route["pending"]:
        mark = "progress"
        spans.append(styled("pending a reload, then ", mark))
    if len(services) == 1:
        return Node(line(*spans, _share(services[0])), mark=MARKS[mark])
    split = [Node(line(*bar(each["share"], _BAR, "blue"), " ", _share(each))) for each in services]
    return Node(line(*spans), split, MARKS[mark])


def _share(service: dict[str, Any]) -> str:
    count = service["endpoints"]
    endpoints = f"{count or 'no'} endpoint{'s' * (count != 1)}"
    return f"{service['service']} {service['share']:.1%} (weight {service['weight']}, {endpoints})"
