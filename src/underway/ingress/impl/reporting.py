"""This module reports what this replica serves, in the form that `underway status` reads."""

import asyncio
from collections.abc import Set

from underway.api import Route
from underway.ingress.impl.operator import RouteOperator
from underway.ingress.report import RouteReport, Share
from underway.ingress.routes import AdmittedRoute, Routing, Verdict, endpoints_for, split

_AT_ONCE = 200
_LONGEST_TEXT = 1000


async def routes_report(operator: RouteOperator, pending: Set[str]) -> list[RouteReport]:
    """Build the report in small steps, so that no change has to wait for it."""
    reports, routing = [], operator.routing()
    for index, route in enumerate(operator.routes.all()):
        if verdict := operator.verdict(route.full_name):
            reports.append(_report(route, verdict, routing, pending))
        if index % _AT_ONCE == 0:
            await asyncio.sleep(0)
    return sorted(reports, key=lambda each: (each.namespace, each.name))


def _report(route: Route, verdict: Verdict, routing: Routing, pending: Set[str]) -> RouteReport:
    served = routing.routes.get(verdict.key) if verdict.admitted else None
    return RouteReport(
        namespace=verdict.namespace,
        name=verdict.name,
        host=verdict.host,
        path=route.spec.path[:_LONGEST_TEXT],
        termination=route.spec.tls.termination[:_LONGEST_TEXT] if route.spec.tls else "",
        admitted=verdict.admitted,
        reason=verdict.reason,
        message=verdict.message,
        services=_shares(served, routing) if served else (),
        pending=verdict.admitted and verdict.key in pending,
    )


def _shares(route: AdmittedRoute, routing: Routing) -> tuple[Share, ...]:
    return tuple(
        Share(
            service=key.partition("/")[2],
            weight=route.weights[key],
            endpoints=len(endpoints_for(route, routing.endpoints.get(key, ()))),
            share=share,
        )
        for key, share in split(route, routing.endpoints).items()
    )
