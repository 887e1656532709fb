"""This module lays out a plan for a person to read."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from underway.cli.planning import Exposure, Plan, Step
from underway.cli.text import printable
from underway.core import counted

_Numbered = tuple[int, Step]

_NAMED = 3
_WARNINGS = 10
_COUNTED = {
    "restart": "engine restart",
    "switchover": "switchover",
    "os": "reboot",
    "kubernetes": "Kubernetes upgrade",
    "chart": "chart upgrade",
    "load": "load",
}
_COPY = re.compile("; it copies .*")
"""Sub-domains take the same steps even if their spares copy different amounts."""
_EXPOSED = {"alone": "has no standby", "block": "refuses writes", "stop": "is down"}


def plan_text(plan: Plan, notes: Sequence[str]) -> str:
    if plan.steps:
        parts = [
            list(_steps(plan.steps)),
            [_totals(plan.steps), *_exposures(plan.exposures), *_final(plan.steps)],
        ]
    else:
        parts = [["No step would be taken." if plan.stops else "Nothing would restart, move or be loaded."]]
    stops = [
        f"! {each.subject} would get no further: {each.message}; try: {each.next}" for each in plan.stops
    ]
    parts += [_first(stops), [*notes, "Nothing has been changed."]]
    return "\n\n".join("\n".join(map(printable, part)) for part in parts if part)


def _steps(steps: Sequence[Step]) -> Iterator[str]:
    clusters = {step.cluster for step in steps} - {None}
    digits, action_width = len(str(len(steps))), max(len(step.action) for step in steps)
    cluster_width = max(map(len, filter(None, clusters))) + 2 if len(clusters) > 1 else 0
    for place, (block, alike) in enumerate(_blocks(steps)):
        if place and block[0][1].action in ("cordon", "chart"):
            yield ""
        for number, step in block:
            where = (step.cluster or "").ljust(cluster_width) if cluster_width else ""
            mark = "!" if step.irreversible else " "
            yield f"{number:>{digits + 2}} {mark} {where}{step.action:<{action_width}}  {step.text}"
        if alike:
            yield f"{'':>{digits + 5}}and likewise in {_some(alike)}"


def _blocks(steps: Sequence[Step]) -> Iterator[tuple[list[_Numbered], list[str]]]:
    """Split the steps into blocks, each with the names of the other sub-domains that take the same steps.

    Where sub-domains go side by side through the same steps, those steps are shown only once.
    """
    for of_subdomains, run in groupby(enumerate(steps, 1), lambda each: each[1].subdomain is not None):
        if not of_subdomains:
            yield from (([each], []) for each in run)
            continue
        kinds: dict[object, tuple[list[_Numbered], list[str]]] = {}
        for name, own in groupby(run, lambda each: each[1].subdomain or ""):
            block, itself = list(own), re.compile(rf"\b{re.escape(name)}\b")
            texts = (_COPY.sub("", itself.sub("", step.text)) for _, step in block)
            kind = tuple((s.action, s.cluster, s.irreversible) for _, s in block), tuple(texts)
            if kind in kinds:
                kinds[kind][1].append(name)
            else:
                kinds[kind] = block, []
        yield from kinds.values()


def _totals(steps: Sequence[Step]) -> str:
    counts = Counter[str](step.action for step in steps)
    totals = [counted(counts[action], noun) for action, noun in _COUNTED.items() if counts[action]]
    return counted(len(steps), "step") + (f": {', '.join(totals)}." if totals else ".")


def _exposures(exposures: Sequence[Exposure]) -> list[str]:
    alike: dict[tuple[str, str], list[Exposure]] = {}
    for each in exposures:
        alike.setdefault((each.subdomain, each.action), []).append(each)
    lines = []
    for (subdomain, action), found in alike.items():
        spans = [
            f"from {each.first} on" if each.last is None else f"{each.first}-{each.last}" for each in found
        ]
        last_time_s = found[0].last_time_s if action != "stop" else None
        measure = f" The last such stretch took {last_time_s:,} s." if last_time_s else ""
        why = next((f" No spare can be had: {each.no_spare}." for each in found if each.no_spare), "")
        steps = _some(spans, _WARNINGS)
        lines.append(f"! {subdomain} {_EXPOSED[action]} during steps {steps}.{measure}{why}")
    return _first(lines)


def _final(steps: Sequence[Step]) -> list[str]:
    alike: dict[str, list[str]] = {}
    for number, step in enumerate(steps, 1):
        if step.irreversible:
            alike.setdefault(step.irreversible, []).append(str(number))
    return _first(
        [
            f"! Step{'s' * (len(numbers) > 1)} {_some(numbers, _WARNINGS)} cannot be undone: {why}."
            for why, numbers in alike.items()
        ]
    )


def _some(items: Sequence[str], most: int = _NAMED) -> str:
    *rest, last = items if len(items) <= most + 1 else [*items[:most], f"{len(items) - most:,} more"]
    return f"{', '.join(rest)} and {last}" if rest else last


def _first(lines: list[str]) -> list[str]:
    more = len(lines) - _WARNINGS
    return lines[:_WARNINGS] + [f"  and {more:,} more, which -o json shows"] * (more > 0)
