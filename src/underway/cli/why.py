"""`underway why`."""

import asyncio
import contextlib
from typing import Any

from underway.cli.events import read_events
from underway.cli.explaining.answer import answer
from underway.cli.explaining.answer_view import answer_trees
from underway.cli.explaining.subjects import Subject, find_subject
from underway.cli.installation import installation
from underway.cli.options import DEFAULTS, Options
from underway.cli.screen import Screen
from underway.cli.status import gather
from underway.core import Refused, Unavailable
from underway.kube import Kube

_EVENTS = 6
_EVENTS_S = 5


async def why(name: str = "topology", /, *, options: Options = DEFAULTS) -> None:
    """Say what a thing waits for, what lies at the root of that, and which command to run next.

    Example: `underway why s1`
    Example: `underway why s1/pricing`
    Example: `underway why release/platform -o json`

    Args:
        name: A sub-domain, engine, dataset, cluster, node, Release or route; or masters, routers or ingress.
            Where two have one name, put the kind before it, as in cluster/west.
    """
    async with installation(options) as underway:
        report = await gather(underway)
        subject = find_subject(report, name)
        said = answer(report, subject) | {"events": await _latest_events(underway.kube, subject)}
    options.emit(said, Screen.of_output().text(answer_trees(said, report, options)))


async def _latest_events(kube: Kube, subject: Subject) -> list[dict[str, Any]]:
    """The answer stands without them."""
    with contextlib.suppress(Refused, Unavailable, TimeoutError):
        async with asyncio.timeout(_EVENTS_S):
            events = await read_events(kube) if subject.objects else []
        return [each for each in events if each["object"] in subject.objects][-_EVENTS:]
    return []
