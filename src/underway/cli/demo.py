"""This module implements `underway demo`."""

import asyncio
import os
import signal
import tempfile
from dataclasses import asdict, replace
from pathlib import Path

from rich.console import Console

from underway.api import DriverName
from underway.cli.demos.full import LISTED_FROM_MS, FullResult, release_everything
from underway.cli.demos.narrator import Narrator
from underway.cli.demos.pair import demo_images, upgrade_a_pair
from underway.cli.drill import conclude
from underway.cli.drilling import Result
from underway.cli.installation import installation
from underway.cli.options import DEFAULTS, Options
from underway.cli.text import printable, table
from underway.core import Refused, counted
from underway.lab import Lab, running_lab, start_lab, stop_lab


def demo(
    *, driver: DriverName = "valkey", full: bool = False, keep: bool = False, options: Options = DEFAULTS
) -> None:
    """In a new lab, install a pair of engines, upgrade it under write load, and count what was lost.

    Example: `underway demo`
    Example: `underway demo --driver postgres --keep`

    Args:
        driver: The kind of engine, other than custom.
        full: Upgrade two whole clusters from one Release: OS, Kubernetes, a chart, the engines and pricing.
        keep: Leave the lab up afterwards.
    """
    # A driver that has no demo images is refused before the lab starts.
    demo_images(driver)
    if running_lab():
        raise Refused("a lab is already up; `underway lab down` ends it")
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: signal.raise_signal(signal.SIGINT))
    console = Console(stderr=True, highlight=False)
    what = "two real Kubernetes clusters of" if full else "a real Kubernetes with"
    console.print(f"Starting {what} three nodes", style="bold")
    lab = start_lab(clusters=2, upgradable=True) if full else start_lab()
    try:
        os.environ.update(lab.environment())
        with lab.entered():
            outcome = asyncio.run(_perform(driver, lab, replace(options, context=None), console))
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
    if isinstance(outcome, FullResult):
        _conclude_full(outcome, options)
    else:
        conclude(outcome, options)


async def _perform(driver: DriverName, lab: Lab, options: Options, console: Console) -> Result | FullResult:
    async with installation(options) as underway:
        narrator = Narrator(underway, console)
        if not lab.upgradable:
            return await upgrade_a_pair(driver, underway, narrator)
        with tempfile.TemporaryDirectory() as folder:
            return await release_everything(driver, lab, Path(folder), underway, narrator)


def _conclude_full(full: FullResult, options: Options) -> None:
    nodes = [["NODE", "BOOT ID", "KUBELET", "OS"]]
    for name, new in full.after.items():
        old = full.before[name]
        boots = f"{old.boot_id[:8]} to {new.boot_id[:8]}"
        nodes.append([name, boots, f"{old.kubelet} to {new.kubelet}", f"{old.os} to {new.os}"])
    pauses = ([f"{each.at_s:.0f} s", f"{each.ms:,.0f} ms", each.during] for each in full.pauses)
    on_one_copy = (
        f"ran on one copy {counted(full.times_alone, 'time')}"
        if full.times_alone
        else "never ran on one copy"
    )
    lines = [
        f"The release took {full.seconds:.0f} s.",
        *table(nodes),
        f"Pauses of {LISTED_FROM_MS} ms or more: {len(full.pauses)}",
        *table([["AT", "PAUSE", "WHILE"], *pauses]),
        f"The pair had {counted(full.spares, 'spare')}, and {on_one_copy}.",
    ]
    more = {key: value for key, value in asdict(full).items() if key != "result"}
    conclude(full.result, options, more, [printable(line) for line in lines])
    if full.times_alone:
        raise Refused(f"the pair {on_one_copy}")
