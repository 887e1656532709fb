"""This module implements `underway why`."""

import asyncio
import contextlib
import re
from typing import Any

from underway.api import BINDING, Binding
from underway.cli.events import read_events
from underway.cli.explaining.answer import answer
from underway.cli.explaining.answer_view import answer_trees
from underway.cli.explaining.bindings import with_binding
from underway.cli.explaining.subjects import Subject, find_subject
from underway.cli.installation import Installation, installation
from underway.cli.options import DEFAULTS, Options
from underway.cli.screen import Screen
from underway.cli.status import gather
from underway.core import Refused, Unavailable
from underway.core.kube import Kube, full_name

_EVENTS = 6
_EVENTS_S = 5
_BINDING = re.compile(r"binding/(\w[-\w]*)/(\w[-.\w]*)")


async def why(name: str = "topology", /, *, options: Options = DEFAULTS) -> None:
    """Say what a thing waits for, what lies at the root of that, and which command to run next.

    Example: `underway why s1`
    Example: `underway why s1/pricing`
    Example: `underway why release/platform -o json`

    Args:
        name: A sub-domain, engine, dataset, cluster, node, Release or route; or masters, routers or ingress.
            Where two have one name, put the kind before it, as in cluster/west. A Binding is
            binding/NAMESPACE/NAME.
    """
    async with installation(options) as underway:
        report = await gather(underway)
        if place := _BINDING.fullmatch(name):
            topology = await underway.topology() if report["topology"] else None
            subject, report = with_binding(report, await _binding(underway, place[1], place[2]), topology)
        else:
            subject = find_subject(report, name)
        said = answer(report, subject) | {"events": await _latest_events(underway.kube, subject)}
    options.emit(said, Screen.of_output().text(answer_trees(said, report)))


async def _binding(underway: Installation, namespace: str, name: str) -> Binding:
    if found := await underway.everywhere.get(BINDING, full_name(namespace, name)):
        return found
    raise Refused(f"this cluster has no Binding {name} in namespace {namespace}; see `kubectl get uwb -A`")


async def _latest_events(kube: Kube, subject: Subject) -> list[dict[str, Any]]:
    """Return the subject's latest Events, or none if they cannot be read. The answer stands without them."""
    with contextlib.suppress(Refused, Unavailable, TimeoutError):
        async with asyncio.timeout(_EVENTS_S):
            events = await read_events(kube) if subject.objects else []
        return [each for each in events if each["object"] in subject.objects][-_EVENTS:]
    return []
