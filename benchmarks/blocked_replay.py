"""The pause in PostgreSQL's writes while a reader keeps the partner from replaying its WAL."""

import contextlib
import sys

from benchmarks.comparison import Runs
from benchmarks.stage import await_steady_load, empty_site
from tests.support.postgres_adapter import block_replay
from tests.support.site import NEW, subdomain
from tests.support.waiting import until

RUNS = 3
CONFIGS = {"default settings": {}, "max_standby_streaming_delay: -1": {"max_standby_streaming_delay": "-1"}}


def switchover(site, old, new):
    site.switch_over()


def crash(site, old, new):
    site.fault("kill", old)
    until(lambda: site.record()["active"]["engine"] == new, "the failover", every_s=1)


def one_run(site, event):
    old, new = site.pair()
    with site.drill() as drill, contextlib.closing(block_replay(site, new)):
        await_steady_load(drill)
        event(site, old, new)
        pause_ms, result = drill.lap(), drill.finish()
    site.until_well()
    return [pause_ms], result


def measure(site):
    lost = 0
    for name, config in CONFIGS.items():
        site.deploy(subdomain(image=NEW, config=config))
        for event in switchover, crash:
            runs = Runs()
            for _ in range(RUNS):
                runs.add(*one_run(site, event))
            print(f"{event.__name__}, {name}: {runs}", flush=True)
            lost += runs.lost
    return not lost


if __name__ == "__main__":
    with empty_site("postgres") as site:
        sys.exit(not measure(site))
