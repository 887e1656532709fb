"""This module says what this machine lacks for a lab, before anything is fetched or started."""

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from underway.lab.errors import LabError
from underway.lab.impl.cgroups import MOUNT

_TOOLS = {"unshare": "util-linux", "nsenter": "util-linux", "mount": "mount", "dpkg-deb": "dpkg"}
_CONTROLLERS = "cpu", "cpuset", "memory", "pids"
"""The kubelet and runc need these."""


def require_root() -> None:
    if sys.platform != "linux":
        raise LabError("The lab needs Linux. Run it in a Linux virtual machine.")
    if os.geteuid() != 0:
        raise LabError(
            "The lab needs root to make namespaces and cgroups. "
            "Run the same command with sudo, or as root in a virtual machine."
        )


def require_fit_host() -> None:
    require_root()
    tools = (
        f"It needs {name}, from the package {package}."
        for name, package in _TOOLS.items()
        if not shutil.which(name)
    )
    if lacks := [*tools, *cgroup_problems(MOUNT)]:
        raise LabError(f"This machine cannot run the lab. {' '.join(lacks)}")


def cgroup_problems(mount: Path) -> Iterator[str]:
    """Yield what the cgroups under `mount` lack. The lab changes nothing in the root cgroup."""
    if not (mount / "cgroup.controllers").exists():
        if absent := [name for name in (*_CONTROLLERS, "freezer") if not (mount / name).is_dir()]:
            yield f"It needs the cgroup controllers {', '.join(absent)}, which are not mounted in {mount}."
        return
    present, passed_on = (
        (mount / f"cgroup.{name}").read_text().split() for name in ("controllers", "subtree_control")
    )
    if absent := [name for name in _CONTROLLERS if name not in present]:
        yield (
            f"It needs the cgroup controllers {', '.join(absent)}, which {mount} does not have. Use a "
            "virtual machine, or a container with --privileged and --cgroupns=host."
        )
    elif withheld := [name for name in _CONTROLLERS if name not in passed_on]:
        enabling = " ".join(f"+{name}" for name in withheld)
        yield (
            f"The root cgroup does not pass on the controllers {', '.join(withheld)}, so no pod would start. "
            f"This enables them until the next boot: echo {enabling} > {mount}/cgroup.subtree_control"
        )
