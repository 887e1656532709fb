"""This module manages the lab's cgroups. Every process of the lab is in one, so teardown finds them all."""

import errno
import os
import signal
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from underway.lab.errors import LabError
from underway.lab.impl.shell import wait_until

MOUNT = Path("/sys/fs/cgroup")
# The lab's cgroup and its children hold no process, so they can pass cgroup v2's controllers on.
# Further down, runc does that.
_DELEGATING_DEPTHS = (1, 2)
_JOIN = 'while [ "$1" != -- ]; do echo $$ >"$1/cgroup.procs"; shift; done; shift; exec "$@"'


@dataclass(frozen=True)
class Cgroup:
    """A `Cgroup` stands for the cgroups of one name in every hierarchy."""

    name: str

    def child(self, name: str) -> "Cgroup":
        return Cgroup(f"{self.name}/{name}")

    def create(self) -> dict[Path, Path]:
        """Make the cgroup if need be, and return its folder by the hierarchy's mount point."""
        folders = {}
        parts = self.name.split("/")
        for mount, parent in _parents().items():
            # The caller may itself be a process of the lab.
            folder = Path(*takewhile(lambda part: part != parts[0], parent.parts))
            for depth, part in enumerate(parts):
                try:
                    folder = _make_child(folder, part, delegate=depth in _DELEGATING_DEPTHS)
                except OSError as error:
                    raise LabError(f"Could not make a cgroup in {folder}: {error.strerror}.") from None
            folders[mount] = folder
        return folders

    def joining(self) -> list[str]:
        """Return the words to put before an argv so that it runs in this cgroup."""
        return ["sh", "-ec", _JOIN, "join", *map(str, self.create().values()), "--"]

    def holds(self, pid: int) -> bool:
        try:
            Path(f"/proc/{pid}/ns/net").readlink()  # a zombie has none
            return f"/{self.name}" in Path(f"/proc/{pid}/cgroup").read_text()
        except OSError:
            return False

    def folders(self) -> list[Path]:
        """Return the folders of the cgroup and all below it, deepest first.

        They are searched for, since any process may have made the cgroup.
        """
        walk = os.walk(MOUNT, topdown=False)
        return [Path(folder) for folder, _, _ in walk if f"/{self.name}/" in f"{folder}/"]

    def processes(self) -> set[int]:
        pids: set[int] = set()
        for folder in self.folders():
            with suppress(OSError):
                pids.update(map(int, (folder / "cgroup.procs").read_text().split()))
        return pids - {0}  # 0 stands for a process in a PID namespace that we cannot see

    def members(self) -> dict[str, list[int]]:
        """Return the processes of this cgroup and of each below it, by the last part of the cgroup's name."""
        found = {}
        for top in self._freezers():
            for folder, _, _ in os.walk(top):
                with suppress(OSError):
                    pids = map(int, Path(folder, "cgroup.procs").read_text().split())
                    found[Path(folder).name] = [pid for pid in pids if pid]
        return found

    def freeze(self) -> None:
        """Stop every process in the cgroup and below it. None of them can tell."""
        folders = self._freezers()
        wait_until(lambda: all(map(_freeze, folders)), f"the cgroup {self.name} to freeze", timeout=30)

    def thaw(self) -> None:
        for folder in self._freezers():
            _thaw(folder)

    def kill(self) -> None:
        """Kill every process in the cgroup, frozen or not, and remove it."""
        wait_until(self._sweep, f"the processes in the cgroup {self.name} to end", timeout=60)

    def destroy(self) -> None:
        """Kill the processes as `kill` does, and give the machine's init time to reap them."""
        doomed = [Path(f"/proc/{pid}") for pid in self.processes()]
        self.kill()
        # A zombie still holds its PID namespace. Only the machine's init can reap it, and some never do.
        with suppress(LabError):
            wait_until(lambda: not any(map(Path.exists, doomed)), "init to reap them", timeout=5)

    def _freezers(self) -> list[Path]:
        """Return the cgroup's folders in the one hierarchy that can freeze, far quicker than `folders`."""
        hierarchy = MOUNT if _is_v2(MOUNT) else MOUNT / "freezer"
        if not hierarchy.exists():
            raise LabError(f"This needs the freezer cgroup, and {hierarchy} is not mounted.")
        return [Path(folder) for folder, _, _ in os.walk(hierarchy) if folder.endswith(f"/{self.name}")]

    def _sweep(self) -> bool:
        for pid in self.processes():
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        for folder in self.folders():
            try:
                if (folder / "freezer.state").exists():  # in cgroup v1 a frozen process cannot die
                    _thaw(folder)
                folder.rmdir()
            except OSError as error:
                if error.errno not in (errno.EBUSY, errno.ENOENT, errno.ENODEV):
                    raise LabError(f"Could not remove the cgroup {folder}: {error.strerror}.") from None
        return not self.folders()


def _is_v2(folder: Path) -> bool:
    return (folder / "cgroup.controllers").exists()


def _freeze(folder: Path) -> bool:
    """Freeze a cgroup, and return whether all its processes have stopped.

    In cgroup v1, asking again catches the processes that were missed.
    """
    if _is_v2(folder):
        (folder / "cgroup.freeze").write_text("1")
        return "frozen 1" in (folder / "cgroup.events").read_text()
    (folder / "freezer.state").write_text("FROZEN")
    return (folder / "freezer.state").read_text().strip() == "FROZEN"


def _thaw(folder: Path) -> None:
    if _is_v2(folder):
        (folder / "cgroup.freeze").write_text("0")
    else:
        (folder / "freezer.state").write_text("THAWED")


def _parents() -> dict[Path, Path]:
    if _is_v2(MOUNT):
        # In cgroup v2 only the root may have both processes and children with controllers.
        return {MOUNT: MOUNT}
    return own_cgroups(Path("/proc/self/mountinfo").read_text(), Path("/proc/self/cgroup").read_text())


def own_cgroups(mountinfo: str, membership: str) -> dict[Path, Path]:
    """Return the caller's cgroup in each hierarchy. The lab goes below it, so the caller's limits apply."""
    paths = {line.split(":", 2)[1]: Path(line.split(":", 2)[2]) for line in membership.splitlines()}
    found = {}
    for line in mountinfo.splitlines():
        root, mount = map(Path, line.split()[3:5])
        kind, *_, options = line.partition(" - ")[2].split()
        if mount.parent != MOUNT:
            continue
        for controllers, path in paths.items():
            if controllers.split(",")[0] in options.split(",") or (kind, controllers) == ("cgroup2", ""):
                found[mount] = mount / path.relative_to(root) if path.is_relative_to(root) else mount
    return found


def _make_child(parent: Path, name: str, *, delegate: bool) -> Path:
    child = parent / name
    if child.exists():
        return child
    child.mkdir()
    if _is_v2(parent):
        if delegate and (controllers := (parent / "cgroup.controllers").read_text().split()):
            (parent / "cgroup.subtree_control").write_text(" ".join(f"+{each}" for each in controllers))
    elif (parent / "cpuset.cpus").exists():  # a new v1 cpuset is empty, and so admits no process
        for setting in ("cpuset.cpus", "cpuset.mems"):
            (child / setting).write_text((parent / setting).read_text())
    return child
