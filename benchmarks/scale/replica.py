"""The real masters or agent, outside a pod. Only the addresses and the folder of the tokens differ."""

import os
import sys
from importlib import import_module
from pathlib import Path

from underway.api import names
from underway.core import run_process
from underway.web import Replica, Token, dial


class LoopbackReplica(Replica):
    @property
    def every_address(self):
        return self.ip

    def token(self, purpose):
        return Token(Path(os.environ["TOKEN_FILE"]))


def dial_by_address(url, proof):
    """As their Service does, it leads to a replica that is there."""
    return dial(url.replace(names.MASTERS, Path(os.environ["MASTERS_FILE"]).read_text()), proof)


if __name__ == "__main__":
    wiring = import_module(f"underway.{sys.argv[1]}")
    wiring.Replica, wiring.dial = LoopbackReplica, dial_by_address
    run_process(wiring.main)
