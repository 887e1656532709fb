"""This module closes the budgets that stand open in calm times, once the masters can no longer do so."""

import asyncio
import logging
from collections.abc import Callable

from underway.agent.engine import EngineResourceOperator
from underway.clusters.link.messages import EngineReport
from underway.core import Refused, Unavailable

_LOOK_S = 1.0


async def close_budgets_while_alone(engines: EngineResourceOperator, connected: Callable[[], bool]) -> None:
    """Leave open only those of a drain that has begun, which may be what has taken the masters away."""
    while True:
        await asyncio.sleep(_LOOK_S)
        for name in () if connected() else engines.names():
            report = engines.report(name)
            if (
                isinstance(report, EngineReport)
                and report.evictable
                and not (report.cordoned or report.marked)
            ):
                try:
                    await engines.close_budget(name)
                except (Unavailable, Refused) as error:
                    logging.getLogger("topology-agent").warning("cannot close %s's budget: %s", name, error)
