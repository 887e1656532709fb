"""A witness of planned work that is to have a spare."""

import contextlib
import json
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from threading import Event

from tests.support.waiting import until


@contextlib.contextmanager
def records(site, name):
    """Collect every version of the record. A watch that ends with its API server is begun again."""
    seen, over = {}, Event()
    argv = "kubectl", "-n", site.namespace, "get", "subdomain", name, "--watch", "--request-timeout=5s"

    def watch():
        while not over.is_set():
            lines = site.run(*argv, "-o", 'jsonpath={.status.record}{"\\n"}', check=False).stdout.splitlines()
            seen.update({each["revision"]: each for each in map(json.loads, lines)})
            over.wait(0 if lines else 0.5)

    # Two watches overlap, so that no revision falls between one's end and the next one's start.
    with ThreadPoolExecutor(2) as pool:
        watches = [pool.submit(watch), pool.submit(lambda: over.wait(2.5) or watch())]
        try:
            yield seen
        finally:
            over.set()
    for each in watches:
        each.result()


@contextlib.contextmanager
def never_alone(site, name="s1"):
    """The work takes one spare and leaves none. The active always has a partner, and takes every write."""
    story, claims, began = site.story(), site.names("pvc"), time.monotonic()
    with records(site, name) as seen, site.losing_nothing(name):
        yield
        site.until_well(name)
        took_s = time.monotonic() - began
    history = [seen[revision] for revision in sorted(seen)]
    spares = [each.get("spare", {}).get("engine") for each in history]
    print(f"{took_s:.0f} s; {len(seen)} of {max(seen) - min(seen) + 1} revisions seen")
    assert [each for each in history if "partner" not in each] == []
    assert (name, "Alone") not in story()
    assert [bool(new) for old, new in pairwise(spares) if old != new] == [True, False]
    until(lambda: site.names("pvc") == claims, "the spare's volume to go")
