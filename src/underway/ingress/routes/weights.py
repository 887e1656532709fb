"""This module turns a route's weight for each service into HAProxy's weight for each server."""

import struct
from collections.abc import Mapping, Sequence

from underway.api.route import MAX_WEIGHT
from underway.ingress.routes.model import AdmittedRoute, Endpoint

Endpoints = Mapping[str, Sequence[Endpoint]]


def endpoints_for(route: AdmittedRoute, endpoints: Sequence[Endpoint]) -> list[Endpoint]:
    """Return the endpoints on the routed port."""
    return [each for each in endpoints if route.target_port in ("", each.port_name, str(each.port))]


def server_weights(route: AdmittedRoute, endpoints: Endpoints) -> dict[str, int]:
    """Return the weight of each service's servers, by service key, rounded as OpenShift's router does.

    A service without endpoints is left out.
    """
    counts = _counts(route, endpoints)
    each = {key: _float32(route.weights[key] / count) for key, count in counts.items() if route.weights[key]}
    if len(each) <= 1:
        return {key: int(key in each) for key in counts}
    scale = _float32(MAX_WEIGHT / max(each.values()))
    return {key: max(1, int(_float32(each[key] * scale))) if key in each else 0 for key in counts}


def split(route: AdmittedRoute, endpoints: Endpoints) -> dict[str, float]:
    """Return the share of new connections that each service really gets, from 0 to 1."""
    weights = server_weights(route, endpoints)
    totals = {key: weights[key] * count for key, count in _counts(route, endpoints).items()}
    return {key: totals.get(key, 0) / (sum(totals.values()) or 1) for key in route.weights}


def _counts(route: AdmittedRoute, endpoints: Endpoints) -> dict[str, int]:
    return {
        key: count for key in route.weights if (count := len(endpoints_for(route, endpoints.get(key, ()))))
    }


def _float32(number: float) -> float:
    (rounded,) = struct.unpack("f", struct.pack("f", number))
    return float(rounded)
