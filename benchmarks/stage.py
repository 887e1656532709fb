"""What the benchmarks share: a lab with one installed sub-domain, and the way figures are printed."""

import argparse
import contextlib
import random
import statistics
import tempfile
import time
from pathlib import Path

import underway
from tests.support.site import ADAPTERS, NEW, Site, subdomain
from tests.support.waiting import until
from underway.lab import program, running_lab, start_lab, stop_lab


def for_each_driver(description, measure, peers=None):
    """Measures the driver that the command line names, or all. `measure` returns false after a loss."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("driver", nargs="?", choices=list(ADAPTERS), help="the default is each in turn")
    chosen = parser.parse_args().driver
    failed = False
    for driver in [chosen] if chosen else ADAPTERS:
        print(f"{driver}:", flush=True)
        if peers:
            peers[driver].fetch()
        with installed(driver) as site:
            failed |= not measure(site)
    parser.exit(failed)


@contextlib.contextmanager
def installed(driver="valkey"):
    """A site with default settings."""
    with empty_site(driver) as site:
        site.deploy(subdomain(image=NEW))
        yield site


@contextlib.contextmanager
def empty_site(driver="valkey"):
    """A lab that is up already is used, and left up."""
    # There is no way out of the lab's network.
    program("haproxy")
    program(ADAPTERS[driver].SERVER)
    with contextlib.ExitStack() as cleanup:
        if lab := running_lab():
            lab.load_operator_image(Path(underway.__file__).parent, underway.__version__)
        else:
            cleanup.callback(stop_lab)
            lab = start_lab()
        cleanup.enter_context(lab.entered())
        site = Site(lab, driver=driver)
        cleanup.callback(site.discard)
        yield site


@contextlib.contextmanager
def on_loopback(contestant):
    """A bare recipe or a peer, in a folder of its own."""
    with tempfile.TemporaryDirectory() as folder, contestant(Path(folder)) as started:
        yield started


def await_steady_load(drill):
    """Then begin a lap."""
    written = drill.progress().acknowledged
    until(lambda: drill.progress().acknowledged > written + 1000, "steady load")
    # Every contestant has timers of a second, and an event must not always meet them in the same phase.
    time.sleep(random.random())
    drill.lap()


def spread(milliseconds):
    return f"{statistics.median(milliseconds):,.1f} ms ({min(milliseconds):,.1f} to {max(milliseconds):,.1f})"
