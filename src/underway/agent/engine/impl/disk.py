"""This module reads what is on a stock engine's volume."""

import re
from typing import NamedTuple

DISK_SCRIPT = "df -Pk . && { ls -d set-aside* 2>/dev/null; true; }"

_MOST_FOLDERS = 20


class Disk(NamedTuple):
    used: float
    """This share of the volume is in use, from 0 to 1."""
    set_aside: tuple[str, ...]


def read_disk(output: str) -> Disk:
    """Parse what `DISK_SCRIPT` prints. A volume whose figures cannot be read counts as empty."""
    figures = re.search(r" (\d+) +(\d+) +\d+% ", output)
    used, free = (int(figures[1]), int(figures[2])) if figures else (0, 0)
    # Only plain names are reported, since commands are made of them. An unfinished copy's name has a dot.
    folders = re.findall(r"^set-aside[-\w]*$", output, re.MULTILINE | re.ASCII)
    return Disk(used / (used + free or 1), tuple(folders[:_MOST_FOLDERS]))
