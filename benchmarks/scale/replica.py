"""The real masters or agent, outside a pod. Only the addresses and the folder of the tokens differ."""

import math
import os
import signal
import sys
import time
from importlib import import_module
from pathlib import Path

from underway.api import names
from underway.core import run_process
from underway.core.web import Replica, Token, dial

GAP_S = 12


class LoopbackReplica(Replica):
    @property
    def every_address(self):
        return self.ip

    def token(self, purpose):
        return Token(Path(os.environ["TOKEN_FILE"]))


def dial_by_address(url, proof):
    """As their Service does, it leads to a replica that is there."""
    return dial(url.replace(names.MASTERS, Path(os.environ["MASTERS_FILE"]).read_text()), proof)


class HeldBack:
    """The agent's pace of probes, but for a gap after SIGUSR1, in which all else that it does shows."""

    def __init__(self, pace):
        self._pace = pace
        self._ends_at = 0.0

    def begin(self, *_):
        self._ends_at = time.monotonic() + GAP_S

    def interval_s(self, engines):
        # Whole seconds, so that the engines do not all fall due at once.
        return self._pace.interval_s(engines) + max(0, math.ceil(self._ends_at - time.monotonic()))


if __name__ == "__main__":
    wiring = import_module(f"underway.{sys.argv[1]}.__main__")
    wiring.Replica, wiring.dial = LoopbackReplica, dial_by_address
    if sys.argv[1] == "agent":
        control = import_module("underway.agent.engine.impl.control")
        control._STEADY = HeldBack(control._STEADY)
        signal.signal(signal.SIGUSR1, control._STEADY.begin)
    run_process(wiring.main)
