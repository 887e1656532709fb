"""This module manages a node's disks: file systems in files, which fill up and lose what is not synced.

Each disk is mounted only inside its node, by `boot.sh` or when it is added. Its loop device is released with
that mount.
"""

import fcntl
import os
import stat
import struct
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from underway.lab.errors import LabError
from underway.lab.impl.layout import VOLUMES_ON_NODE
from underway.lab.impl.shell import run

CONTENT = "content"
"""Pods get this folder of a disk. It is missing while the disk is unmounted, so no pod starts without one."""

_IMAGES = "disks"
_SHUTDOWN = 0x8004587D
_WITHOUT_FLUSHING = struct.pack("I", 2)


@dataclass(frozen=True)
class Disks:
    folder: Path
    """This is the node's folder."""

    def add(self, name: str, size: int) -> None:
        image = self.folder / _IMAGES / name
        if (process := self._process()) is None:
            raise LabError(f"{self.folder.name} is off.")
        if not image.exists():
            partial = self.folder / "disk.partial"
            with partial.open("wb") as file:
                file.truncate(size)
            run(["mkfs.ext4", "-q", "-b", "4096", "-m", "0", partial], f"format {name}")
            (self.folder / VOLUMES_ON_NODE / name).mkdir(exist_ok=True)
            image.parent.mkdir(exist_ok=True)
            partial.rename(image)
        if not _is_on(_place(process, image).stat(), image):
            _mount(process, image)
        (_place(process, image) / CONTENT).mkdir(exist_ok=True)

    def remove(self, name: str) -> None:
        """Unmount and delete a disk. Do nothing for a volume that is a plain folder."""
        image, process = self.folder / _IMAGES / name, self._process()
        if image.exists() and process and _is_on(_place(process, image).stat(), image):
            _inside(process, "umount", "-l", f"/{VOLUMES_ON_NODE}/{name}")
        image.unlink(missing_ok=True)

    def cut_power(self) -> None:
        """Let nothing more reach the disks, not even what the kernel has in its cache or its journal."""
        if (process := self._process()) is None:
            return
        for image in (self.folder / _IMAGES).glob("*"):
            with suppress(FileNotFoundError):  # its claim is being deleted
                shut_down(_place(process, image), image)

    def _process(self) -> Path | None:
        """Return the /proc folder of the node's first process, or None if the node is off.

        The recorded id may have passed to a process of the real machine.
        """
        with suppress(OSError, ValueError):
            process = Path("/proc", str(int((self.folder / "init.pid").read_text())))
            if (process / "root/var").samefile(self.folder / "var"):
                return process
        return None


def _place(process: Path, image: Path) -> Path:
    return process / "root" / VOLUMES_ON_NODE / image.name


def _is_on(file: os.stat_result, image: Path) -> bool:
    backing = Path(f"/sys/dev/block/{os.major(file.st_dev)}:{os.minor(file.st_dev)}/loop/backing_file")
    return backing.exists() and Path(backing.read_text().strip()).name == image.name


def shut_down(place: Path, image: Path) -> None:
    """Stop the file system at `place` as a power cut would, if it is the one in `image`."""
    descriptor = os.open(place, os.O_RDONLY)
    try:
        # Where nothing is mounted, this folder is on the real machine's disk, which must never be hit.
        if _is_on(os.fstat(descriptor), image):
            fcntl.ioctl(descriptor, _SHUTDOWN, _WITHOUT_FLUSHING)
    finally:
        os.close(descriptor)


def _mount(process: Path, image: Path) -> None:
    device = run(["losetup", "--find", "--show", image], "get a loop device").strip()
    try:
        inside = process / "root" / device.removeprefix("/")
        if not inside.exists():
            os.mknod(inside, stat.S_IFBLK | 0o600, Path(device).stat().st_rdev)
        _inside(process, "mount", "-t", "ext4", device, f"/{VOLUMES_ON_NODE}/{image.name}")
    finally:
        # A device that is in use is let go with its last user.
        run(["losetup", "--detach", device], "give a loop device back")


def _inside(process: Path, *argv: str) -> None:
    run(
        ["nsenter", f"--target={process.name}", "--mount", "--", "/usr/bin/busybox", *argv],
        f"{argv[0]} a disk",
    )
