"""The pause of a switchover beside that of the bare recipe, with many clients, much data, or many at once."""

import argparse
import contextlib
import functools
from concurrent.futures import ThreadPoolExecutor

from benchmarks.ballast import fill
from benchmarks.bare_apart import BareApart
from benchmarks.comparison import Runs, compare
from benchmarks.crowd import Crowd
from benchmarks.pause_profile import print_profile
from benchmarks.stage import await_steady_load, empty_site, on_loopback
from benchmarks.switchover import BLOCKS, FLOORS, block
from tests.support.site import ADAPTERS, NEW, subdomain
from underway.cli.drilling import Drill
from underway.core import Refused

CLIENTS, SUBDOMAINS, SWITCHES = 500, 10, 4
MAX_CONNECTIONS = CLIENTS + 100


def in_turn(site, event, bare_block, our_block):
    driver, ours, floor = site.driver.NAME, Runs(), Runs()
    for _ in range(BLOCKS):
        for runs, run in (floor, bare_block), (ours, our_block):
            for pauses_ms, result in run():
                runs.add(pauses_ms, result)
    compare(driver, f"switchover {event}", ours, {"bare recipe": floor})
    print_profile(site, len(ours.pauses_ms))
    print(f"  connections that Underway refused: {ours.refused}", flush=True)
    return not (ours.harmed or floor.harmed)


def clients(site):
    return with_a_crowd(site, pool=False)


def pooled(site):
    """The bare recipe has no pool, so its clients all log in again."""
    return site.driver.NAME != "postgres" or with_a_crowd(site, pool=True)


def with_a_crowd(site, pool):
    driver = site.driver.NAME
    settings = {"max_connections": MAX_CONNECTIONS} if driver == "postgres" else {}

    def crowded(target, switch, closes):
        with Crowd(driver, target, CLIENTS) as crowd:

            def switch_with_all():
                with crowd.coming_back() if closes else crowd.staying():
                    switch()

            return [block(driver, target, switch_with_all, SWITCHES)]

    site.deploy(subdomain(image=NEW, config=settings, pool={"enabled": pool}))
    with on_loopback(functools.partial(FLOORS[driver], **settings)) as bare:
        return in_turn(
            site,
            f"with {CLIENTS} {'pooled ' * pool}clients",
            lambda: crowded(bare.target, bare.switch, closes=True),
            lambda: crowded(
                site.target(pool=pool), site.switch_over, closes=driver == "postgres" and not pool
            ),
        )


def data(site):
    driver = site.driver.NAME
    site.deploy(subdomain(image=NEW, storage={"size": "8Gi"}))
    with on_loopback(FLOORS[driver]) as bare:
        for target in bare.target, site.target():
            fill(driver, target)
        # The first switch pays for the filling's checkpoint or rewrite, outside its pause.
        site.wait()
        bare.switch()
        site.switch_over()
        return in_turn(
            site,
            "with 1 GB",
            lambda: [block(driver, bare.target, bare.switch, SWITCHES)],
            lambda: [block(driver, site.target(), site.switch_over, SWITCHES)],
        )


def together(site):
    """Each pair has a writer of its own, and each of its pauses counts."""
    driver, names = site.driver.NAME, [f"s{number}" for number in range(1, SUBDOMAINS + 1)]

    def all_at_once(targets, switches):
        with contextlib.ExitStack() as stack, ThreadPoolExecutor(SUBDOMAINS) as pool:
            drills, laps = [stack.enter_context(Drill(driver, target)) for target in targets], []
            for _ in range(SWITCHES):
                list(pool.map(await_steady_load, drills))
                list(pool.map(Drill.lap, drills))
                list(pool.map(lambda switch: switch(), switches))
                laps.append(list(pool.map(Drill.lap, drills)))
            return [(list(each), drill.finish()) for *each, drill in zip(*laps, drills, strict=True)]

    def switch_over(name):
        """The pause of one that is given up counts too."""
        try:
            site.switch_over(name)
        except Refused as error:
            print(f"  not switched: {error}", flush=True)
            site.wait()

    # On two cores, twenty servers that start at once take longer than a site waits.
    for count in range(2, SUBDOMAINS + 1, 2):
        site.deploy(*(subdomain(name, NEW) for name in names[:count]))
    with contextlib.ExitStack() as stack:
        bare = [stack.enter_context(BareApart(FLOORS[driver])) for _ in names]
        return in_turn(
            site,
            f"of {SUBDOMAINS} at once",
            lambda: all_at_once([each.target for each in bare], [each.switch for each in bare]),
            lambda: all_at_once(
                list(map(site.target, names)), [functools.partial(switch_over, name) for name in names]
            ),
        )


LOADS = {load.__name__: load for load in (clients, pooled, data, together)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("driver", nargs="?", choices=list(ADAPTERS), help="the default is each in turn")
    parser.add_argument("--loads", nargs="+", choices=list(LOADS), default=list(LOADS))
    options, failed = parser.parse_args(), False
    for driver in [options.driver] if options.driver else ADAPTERS:
        print(f"{driver}:", flush=True)
        for load in options.loads:
            with empty_site(driver) as site:
                failed |= not LOADS[load](site)
    parser.exit(failed)


if __name__ == "__main__":
    main()
