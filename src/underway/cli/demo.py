"""`underway demo`."""

import asyncio
import json
import os
import signal
from asyncio.subprocess import PIPE, STDOUT
from collections.abc import Callable, Coroutine
from dataclasses import replace

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.text import Text

from underway.api import DriverName, names
from underway.cli.connect import target
from underway.cli.drill import conclude
from underway.cli.installation import Installation, installation
from underway.cli.options import DEFAULTS, Options
from underway.cli.text import printable
from underway.cli.wait import until_ready
from underway.core import Refused
from underway.drill import Drill, Result
from underway.install import chart_folder
from underway.kube import EVENT
from underway.lab import running_lab, start_lab, stop_lab

_IMAGES = {
    "valkey": ("valkey/valkey:9.0.3", "valkey/valkey:9.1.0"),
    "postgres": ("postgres:17.9", "postgres:17.10"),
}
_SUBDOMAIN = "s1"
_READY_S = 300
_REFRESH_S = 0.5
_ROUTINE = {
    "Stamped",
    "Pairing",
    "PermitRequested",
    "Rejoining",
    "PermitReturned",
    "Joining",
    "Updated",
    "SubdomainUpdated",
}


def demo(*, driver: DriverName = "valkey", keep: bool = False, options: Options = DEFAULTS) -> None:
    """In a new lab, install a pair of engines, upgrade it under write load, and count what was lost.

    Args:
        driver: The kind of engine: valkey or postgres.
        keep: Leave the lab up afterwards.
    """
    if driver not in _IMAGES:
        raise Refused(f"there is no demo for the driver {driver!r}, only for: {', '.join(_IMAGES)}")
    if running_lab():
        raise Refused("a lab is already up; `underway lab down` ends it")
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: signal.raise_signal(signal.SIGINT))
    console = Console(stderr=True, highlight=False)
    console.print("Starting a real Kubernetes with three nodes", style="bold")
    lab = start_lab()
    try:
        os.environ.update(lab.environment())
        with lab.entered():
            result = asyncio.run(_perform(driver, replace(options, context=None), console))
    finally:
        if keep:
            console.print(
                "The lab stays up until `underway lab down`. Try `underway lab exec -- underway status`."
            )
        else:
            # A second Ctrl-C must not leave half a lab behind.
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            console.print("Taking the lab down", style="bold")
            stop_lab()
    conclude(result, options)


async def _perform(driver: DriverName, options: Options, console: Console) -> Result:
    before, after = _IMAGES[driver]
    async with installation(options) as underway:
        narrator = _Narrator(underway, console)
        console.print(f"Installing {before} with Helm", style="bold")
        await narrator.during(_deploy(underway, driver, before), lambda: "")
        with Drill(driver, await target(underway, _SUBDOMAIN)) as drill:
            console.print(f"Upgrading to {after} while four clients write", style="bold")
            await narrator.during(_deploy(underway, driver, after), lambda: _tally(drill.progress()))
            console.print("Reading every acknowledged write back", style="bold")
            return drill.finish()


def _tally(result: Result) -> str:
    return f"{result.acknowledged:,} writes acknowledged, longest pause {result.longest_pause_ms:,.0f} ms"


async def _deploy(underway: Installation, driver: str, image: str) -> None:
    values = {"topology": {"subdomains": [{"name": _SUBDOMAIN, "driver": driver, "image": image}]}}
    command = ["helm", "upgrade", "--install", "underway", str(chart_folder()), "--values", "-"]
    command += ["--namespace", underway.kube.namespace, "--create-namespace"]
    helm = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, stderr=STDOUT)
    try:
        output, _ = await helm.communicate(json.dumps(values).encode())
    finally:
        if helm.returncode is None:
            helm.kill()
            await helm.wait()
    if helm.returncode:
        raise Refused(f"helm failed: {output.decode().strip()}")
    await until_ready(underway, _READY_S, lambda _: None)


class _Narrator:
    """Shows the operators' own Events as they come, above one live line."""

    def __init__(self, underway: Installation, console: Console) -> None:
        self._underway = underway
        self._console = console
        self._told: set[str] = set()

    async def during(self, work: Coroutine[None, None, None], tally: Callable[[], str]) -> None:
        task = asyncio.create_task(work)
        columns = SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}")
        try:
            with Progress(*columns, console=self._console, transient=True, refresh_per_second=4) as progress:
                line = progress.add_task("", total=None)
                while not task.done():
                    await asyncio.wait([task], timeout=_REFRESH_S)
                    await self._tell_news()
                    progress.update(line, description=tally())
        finally:
            task.cancel()
            await asyncio.wait([task])
        task.result()

    async def _tell_news(self) -> None:
        events = await self._underway.kube.list(EVENT, names.MANAGED_BY)
        for event in sorted(events, key=lambda event: event.event_time or ""):
            if event.name not in self._told and event.reason not in _ROUTINE:
                self._told.add(event.name)
                about = f"  {event.involved_object.name:<9}{event.reporting_component:<21}"
                self._console.print(Text.assemble((about, "dim"), printable(event.message)), soft_wrap=True)
