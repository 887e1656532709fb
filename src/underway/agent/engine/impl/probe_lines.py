"""Engines wait in these queues to be probed. One that is in trouble does not wait behind healthy ones."""

from underway.core import LoopBatcher


class ProbeLines:
    def __init__(self) -> None:
        self.routine = LoopBatcher(per_turn=8)
        self.pressing = LoopBatcher(per_turn=8)
