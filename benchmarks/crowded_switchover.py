"""The pause of a switchover beside that of the bare recipe, while 500 more clients are connected to each."""

import functools

from benchmarks.comparison import Runs, compare
from benchmarks.crowd import Crowd
from benchmarks.stage import for_each_driver, on_loopback
from benchmarks.switchover import BLOCKS, FLOORS, block
from tests.support.site import NEW, subdomain

CLIENTS, SWITCHES = 500, 5
MAX_CONNECTIONS = CLIENTS + 100


def crowded_block(driver, target, switch):
    with Crowd(driver, target, CLIENTS) as crowd:

        def switch_with_all():
            with crowd.coming_back():
                switch()

        return block(driver, target, switch_with_all, SWITCHES)


def measure(site):
    driver = site.driver.NAME
    recipe, most_ratio = FLOORS[driver]
    if driver == "postgres":
        site.deploy(subdomain(image=NEW, config={"max_connections": MAX_CONNECTIONS}))
        recipe = functools.partial(recipe, max_connections=MAX_CONNECTIONS)
    ours, floor = Runs(), Runs()
    with on_loopback(recipe) as bare:
        for _ in range(BLOCKS):
            floor.add(*crowded_block(driver, bare.target, bare.switch))
            ours.add(*crowded_block(driver, site.target(), site.switch_over))
    met = compare(driver, f"switchover with {CLIENTS} clients", ours, {"bare recipe": (floor, most_ratio)})
    print(f"  connections that Underway refused: {ours.refused}")
    return met and not (ours.harmed or floor.harmed)


if __name__ == "__main__":
    for_each_driver(__doc__, measure)
