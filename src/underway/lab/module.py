"""This module wires the lab together. There is one lab for each cache folder."""

from pathlib import Path

from underway.lab.impl.cache import Cache, fingerprint
from underway.lab.impl.cgroups import Cgroup
from underway.lab.impl.images import Images
from underway.lab.impl.lifecycle import Lifecycle
from underway.lab.impl.programs import Programs
from underway.lab.interface import Lab


def start_lab(clusters: int = 1, nodes: int = 3, *, upgradable: bool = False) -> Lab:
    """Start a lab that outlives this process. If that fails or is interrupted, nothing is left."""
    return _lifecycle().start(clusters, nodes, upgradable)


def running_lab() -> Lab | None:
    return _lifecycle().running()


def stop_lab() -> None:
    """Remove the lab, or whatever a crash has left of one."""
    _lifecycle().stop()


def lab_remains() -> list[str]:
    """List the lab's processes, cgroups and folder. Its namespaces and mounts end with its processes."""
    return _lifecycle().remains()


def program(name: str, version: str | None = None) -> Path:
    """Return the path of a cached program, fetched on first use. Neither root nor a lab is needed."""
    return Programs(Cache.of_user()).path(name, version)


def _lifecycle() -> Lifecycle:
    cache = Cache.of_user()
    programs = Programs(cache)
    cgroup = Cgroup(f"underway-lab-{fingerprint(str(cache.root))}")
    return Lifecycle(cache, cgroup, programs, Images(cache, programs))
