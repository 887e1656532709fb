"""This module runs daemons: processes that outlive their starter, and that any later process can find."""

import logging
import os
import subprocess
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from underway.lab.errors import LabError
from underway.lab.impl.cgroups import Cgroup
from underway.lab.impl.shell import Argv, last_line, wait_until

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


@dataclass(frozen=True)
class Daemon:
    name: str
    folder: Path
    cgroup: Cgroup

    @property
    def log(self) -> Path:
        return self.folder / f"{self.name}.log"

    @property
    def pid(self) -> int | None:
        """This is the process's id, or None if the process is not running."""
        pid = self._recorded_pid()
        return pid if pid and self.cgroup.holds(pid) else None

    def start(self, argv: Argv, **environment: str) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        self._pid_file.unlink(missing_ok=True)
        # It joins the cgroup before it detaches, so there is no moment at which teardown would miss it.
        detach: Argv = ["setsid", "--fork", "sh", "-ec", 'echo $$ >"$0"; exec "$@"', self._pid_file]
        with self.log.open("ab") as log:
            started = subprocess.run(
                [*self.cgroup.joining(), *detach, *argv],
                cwd=self.folder,
                env={"PATH": SYSTEM_PATH, **environment},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                umask=0o022,
                timeout=60,
            )
        if started.returncode != 0:
            raise self._stopped()
        wait_until(self._recorded_pid, f"{self.name} to start")

    def require(self) -> int:
        """Return the process's id, or raise an error with the last line of its log if it has stopped."""
        if (pid := self.pid) is None:
            raise self._stopped()
        return pid

    @property
    def _pid_file(self) -> Path:
        return self.folder / f"{self.name}.pid"

    def _recorded_pid(self) -> int | None:
        try:
            return int(self._pid_file.read_text())
        except (OSError, ValueError):
            return None

    def _stopped(self) -> LabError:
        output = self.log.read_text(errors="replace") if os.access(self.log, os.R_OK) else ""
        return LabError(f"The lab's {self.name} ({self.folder.name}) has stopped: {last_line(output)}")


def start_essential(work: Callable[[], None]) -> None:
    """Run `work` in a thread whose end also ends this daemon. Half a daemon would give stale answers."""

    def run() -> None:
        try:
            work()
        except Exception:
            logging.exception("Stopping")
        os._exit(1)

    threading.Thread(target=run, daemon=True).start()
