"""Faults on an engine's volume, for a sub-domain whose `storage` is `DISK`."""

import contextlib

from tests.support.waiting import until

DISK = {"className": "disk", "size": "512Mi"}


@contextlib.contextmanager
def full_volume(site, engine):
    home = site.site_of(engine)
    assert "/dev/loop" in home.shell(engine, "df ."), "any other volume would fill the machine's own disk"
    # A sync gives back room that was only reserved.
    home.shell(engine, "for _ in 1 2 3; do cat /dev/zero >>filler; sync filler; done", check=False)
    try:
        yield
    finally:
        until(lambda: home.shell(engine, "rm -f filler && echo gone", check=False), "room on the volume")
