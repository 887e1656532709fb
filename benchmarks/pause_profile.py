"""The median of each step of a pause, from what the leading masters have logged."""

import re
import statistics

_LINE = re.compile(r'clients were held for ([\d.]+) ms: ([^"]*)')


def print_profile(site, last):
    """Of the `last` pauses."""
    log = site.kubectl("logs", site.leader("masters")).stdout
    pauses = [
        {"held": float(whole)} | {name: float(ms) for name, ms in re.findall(r"(\w[\w ]*) ([\d.]+)", steps)}
        for whole, steps in _LINE.findall(log)[-last:]
    ]
    names = dict.fromkeys(name for pause in pauses for name in pause)
    medians = {name: statistics.median(pause.get(name, 0.0) for pause in pauses) for name in names}
    print(
        "  median steps in ms: " + ", ".join(f"{name} {ms:.1f}" for name, ms in medians.items()), flush=True
    )
