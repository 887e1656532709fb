"""The pause of a switchover between two clusters, beside that of one within a cluster.

The hub is a third cluster for both. The clients are in c2, which has all engines but one.
"""

import contextlib
import statistics
import sys
from functools import partial
from pathlib import Path

import underway
from benchmarks.stage import spread
from benchmarks.switchover import BLOCKS, block
from tests.support.hub_site import APART, new_hub_with_members, target_in
from tests.support.site import NEW, subdomain
from underway.lab import running_lab, start_lab, stop_lab

PLACES = {"local": [["@cluster", "IS", "c2"]], "across": APART}


def measure(hub):
    hub.deploy(*(subdomain(name, NEW, constraints=rules) for name, rules in PLACES.items()))
    with hub.lab.entered("c2"):
        runs = [
            {
                name: block("valkey", target_in(hub, "c2", name), partial(hub.switch_over, name))
                for name in PLACES
            }
            for _ in range(BLOCKS)
        ]
    medians, harm = {}, 0
    for name in PLACES:
        pauses = [pause for run in runs for pause in run[name][0]]
        lost, refused = (sum(getattr(run[name][1], field) for run in runs) for field in ("lost", "refused"))
        medians[name], harm = statistics.median(pauses), harm + lost + refused
        print(f"{name:7} {spread(pauses)}, n={len(pauses)}; {lost} lost, {refused} refused")
    ratio = medians["across"] / medians["local"]
    print(f"ratio   {ratio:.2f}")
    return not harm


def main():
    with contextlib.ExitStack() as cleanup:
        if (lab := running_lab()) is None:
            cleanup.callback(stop_lab)
            lab = start_lab(clusters=3, nodes=2)
        elif len(lab.clusters) < 3:
            sys.exit("the lab that is up has fewer than three clusters")
        lab.load_operator_image(Path(underway.__file__).parent, underway.__version__)
        cleanup.enter_context(lab.entered())
        hub = new_hub_with_members(lab, "valkey")
        cleanup.callback(hub.discard)
        return measure(hub)


if __name__ == "__main__":
    sys.exit(not main())
