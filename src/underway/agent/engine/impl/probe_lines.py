"""Where engines wait to be probed. One that is in trouble does not stand behind those that are well."""

from underway.core import LoopBatcher


class ProbeLines:
    def __init__(self) -> None:
        self.routine = LoopBatcher(per_turn=8)
        self.pressing = LoopBatcher(per_turn=8)
