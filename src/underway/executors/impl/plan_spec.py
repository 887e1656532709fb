"""This module reads and checks a Plan, and says which nodes the Plan selects."""

import re
from collections.abc import Sequence

from underway.api import HOSTNAME_LABEL, Object, Selector, Unparsed, names
from underway.core import Refused
from underway.releases.controllers import PLAN as _TYPED_KIND
from underway.releases.controllers import Drain, PlanSpec, PlanStatus, plan_version, read_spec

_UNITS_S = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_SPAN = re.compile(rf"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)({'|'.join(_UNITS_S)})")


class Plan(Unparsed, frozen=True, kw_only=True):
    """This Plan's spec stays as it was written, so that a fault in it can go into the status."""

    status: PlanStatus = PlanStatus()


PLAN = _TYPED_KIND.read_as(Plan)


def checked(plan: Plan) -> PlanSpec:
    spec = read_spec(plan.spec, PlanSpec)
    for field, text in (("metadata.name", plan.name), ("spec.version", plan_version(spec.version))):
        if text and not names.LABEL_VALUE.fullmatch(text):
            raise Refused(f"{field} must fit into a label: at most 63 letters, digits, '-', '_' and '.'")
    if not spec.upgrade.image:
        raise Refused("spec.upgrade.image is missing")
    if spec.drain:
        timeout_s(spec.drain)
    _selector(spec)
    return spec


def timeout_s(drain: Drain) -> float:
    """Read the timeout as Go reads a duration, where a number means nanoseconds. Zero means no limit."""
    if not isinstance(drain.timeout, str):
        return max(0, drain.timeout or 0) / 1e9
    if drain.timeout != "0" and (not drain.timeout or _SPAN.sub("", drain.timeout)):
        raise Refused(f"spec.drain.timeout: {drain.timeout!r} is not a duration such as 15m")
    return sum(float(number) * _UNITS_S[unit] for number, unit in _SPAN.findall(drain.timeout))


def selected(spec: PlanSpec, nodes: Sequence[Object]) -> list[Object]:
    if (selector := _selector(spec)) is None:
        return []
    return [node for node in nodes if HOSTNAME_LABEL in node.metadata.labels and selector.selects(node)]


def _selector(spec: PlanSpec) -> Selector | None:
    if spec.node_selector is None:
        return None
    return read_spec(spec.node_selector, Selector, "spec.nodeSelector")
