"""Child processes, and what they have used."""

import asyncio
import contextlib
import os
import subprocess
import time
from pathlib import Path


class Child:
    def __init__(self, process, log):
        self._process = process
        self._last_peak_mib = None
        self.log = log

    def cpu_s(self):
        fields = self._proc("stat").rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def peak_mib(self):
        return self._last_peak_mib or int(self._proc("status").partition("VmHWM:")[2].split()[0]) / 1024

    def send(self, signal):
        self._process.send_signal(signal)

    def end(self):
        if self._process.poll() is None:
            self._last_peak_mib = self.peak_mib()
        self._process.kill()
        self._process.wait(30)

    def require_running(self):
        if self._process.poll() is not None:
            raise RuntimeError(f"{self.log.stem} has ended:\n{self.log.read_text()[-2000:]}")

    def _proc(self, name):
        self.require_running()
        return Path(f"/proc/{self._process.pid}/{name}").read_text()


@contextlib.contextmanager
def running(log, *argv, **environment):
    with log.open("w") as output:
        process = subprocess.Popen(
            argv, stdout=output, stderr=output, env=os.environ | environment, start_new_session=True
        )
    child = Child(process, log)
    try:
        yield child
    finally:
        child.end()


async def until(holds, what, seconds, every_s=0.05):
    """Returns how long it took."""
    began = time.monotonic()
    while not holds():
        if time.monotonic() - began > seconds:
            raise TimeoutError(f"waited {seconds:g} s for {what}")
        await asyncio.sleep(every_s)
    return time.monotonic() - began
