"""This module implements `underway switchover` and `underway failover`."""

import asyncio
from urllib.parse import quote

from underway.api import Record, Subdomain, names
from underway.availability import Outcome
from underway.cli.installation import Installation, installation
from underway.cli.options import DEFAULTS, Options
from underway.core import Refused, Unavailable, time_limit
from underway.masters.topology import Accepted

# The first poll waits this long too, or it would compete with the switchover for the API server.
_POLL_S = 0.3
_DONE_S = 90.0
_LASTING = "DiskFull", "MemoryFull", "ReadOnly"


async def switchover(subdomain: str, /, *, to: str | None = None, options: Options = DEFAULTS) -> None:
    """Move the active to a standby, losing nothing. Returns when writes are back and the pair is in sync.

    Example: `underway switchover s1`
    Example: `underway switchover s1 --to s1-e3`

    Args:
        subdomain: The sub-domain.
        to: The engine to make active. The default is the partner.
    """
    async with installation(options) as underway:
        record = await switch_over(underway, subdomain, to)
    _report(subdomain, record.active.engine, record.epoch, options)


async def failover(
    subdomain: str,
    /,
    *,
    to: str | None = None,
    accept_loss: bool = False,
    old_site_is_down: bool = False,
    options: Options = DEFAULTS,
) -> None:
    """Choose the active of a sub-domain that cannot open by itself. It first shows what each engine holds.

    Example: `underway failover s1`
    Example: `underway failover s1 --to s1-e2 --accept-loss`
    Example: `underway failover s1 --old-site-is-down --context west`

    Args:
        subdomain: The sub-domain.
        to: The engine to make active. The default is the standby with the latest data.
        accept_loss: Go on, though what that engine lacks is lost.
        old_site_is_down: Go on without proof that the old active has stopped, and accept the loss. If it has
            not, there are two writers. Without the hub, give a surviving cluster's --context.
    """
    async with installation(options) as underway:
        path = f"/v1/subdomains/{quote(subdomain, safe='')}/failover"
        if old_site_is_down and not await underway.masters_answer():
            forced = await _force(underway, path, to)
            _report(subdomain, forced.active, forced.epoch, options)
            return
        await underway.subdomain(subdomain)
        request = {"engine": to, "accept_loss": accept_loss, "site_down": old_site_is_down}
        accepted = await underway.ask_masters(path, Accepted, request)
        record = await _outcome(underway, subdomain, accepted, paired=False)
        _report(subdomain, record.active.engine, record.epoch, options)


async def _force(underway: Installation, path: str, to: str | None) -> Outcome:
    async with time_limit(_DONE_S, f"it has not opened within {_DONE_S:g} s; see the log of {names.AGENT}"):
        while not (outcome := await underway.ask(names.AGENT, path, Outcome, {"engine": to})).serving:
            await asyncio.sleep(_POLL_S)
    return outcome


async def switch_over(underway: Installation, subdomain: str, to: str | None) -> Record:
    await underway.subdomain(subdomain)
    accepted = await underway.ask_masters(f"/v1/subdomains/{subdomain}/switchover", Accepted, {"engine": to})
    return await _outcome(underway, subdomain, accepted, paired=True)


async def _outcome(underway: Installation, name: str, accepted: Accepted, paired: bool) -> Record:
    """Wait until the accepted move has settled, and return the record.

    The request is in the record, so it is carried out even if this command is not there to see it.
    """
    missing = "the request has not been carried out"
    try:
        async with asyncio.timeout(_DONE_S):
            while True:
                await asyncio.sleep(_POLL_S)
                subdomain = await underway.subdomain(name)
                record = subdomain.status.record
                if record is None or record.revision < accepted.revision or record.handover:
                    continue
                if record.active.engine != accepted.target:
                    raise Refused(record.aborted or f"{record.active.engine} has become the active instead")
                if not (missing := unsettled(subdomain, record, paired)):
                    return record
                if _obstructed(subdomain, record):
                    raise Unavailable(f"the active has moved, but {missing}; see `underway status`")
    except TimeoutError:
        raise Unavailable(
            f"{name} has not settled within {_DONE_S:g} s: {missing}; see `underway status`"
        ) from None


def _obstructed(subdomain: Subdomain, record: Record) -> bool:
    """Return whether the new active has a problem that waiting does not mend.

    The status may still describe the old active, and then it does not count.
    """
    available = subdomain.status.condition("Available")
    active = next((each.name for each in subdomain.status.engines if each.role == "active"), None)
    return active == record.active.engine and available is not None and available.reason in _LASTING


def unsettled(subdomain: Subdomain, record: Record, paired: bool) -> str:
    """Return what is still missing after a move, or "". An engine that is open may not take writes yet."""
    states = {engine.name: engine.state for engine in subdomain.status.engines}
    available = subdomain.status.condition("Available")
    if available and available.status != "True":
        return available.message
    if available is None or states.get(record.active.engine) != "Serving":
        return f"{record.active.engine} does not take writes yet"
    if paired and (record.partner is None or states.get(record.partner.engine) != "InSync"):
        return f"{record.active.engine} takes writes, but has no partner that is in sync"
    return ""


def _report(subdomain: str, active: str, epoch: int, options: Options) -> None:
    options.emit(
        {"subdomain": subdomain, "active": active, "epoch": epoch}, f"{active} is active in epoch {epoch}."
    )
