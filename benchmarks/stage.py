"""What the benchmarks share: a lab with one installed sub-domain, and the way figures are printed."""

import contextlib
import statistics
from pathlib import Path

import underway
from tests.support.site import NEW, Site, subdomain
from underway.lab import program, running_lab, start_lab, stop_lab


@contextlib.contextmanager
def installed():
    """A site with default settings. A lab that is up already is used, and left up."""
    # There is no way out of the lab's network.
    program("haproxy")
    program("valkey-server")
    with contextlib.ExitStack() as cleanup:
        if lab := running_lab():
            lab.load_operator_image(Path(underway.__file__).parent, underway.__version__)
        else:
            cleanup.callback(stop_lab)
            lab = start_lab()
        cleanup.enter_context(lab.entered())
        site = Site(lab)
        cleanup.callback(site.discard)
        site.deploy(subdomain(image=NEW))
        yield site


def spread(milliseconds):
    return f"{statistics.median(milliseconds):,.1f} ms ({min(milliseconds):,.1f} to {max(milliseconds):,.1f})"


def verdict(met):
    return "met" if met else "MISSED"
