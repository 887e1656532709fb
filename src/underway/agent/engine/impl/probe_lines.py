"""Where engines wait to be probed. One that is in trouble does not stand behind those that are well."""

from underway.core import Trickle


class ProbeLines:
    def __init__(self) -> None:
        self.routine = Trickle(per_turn=8)
        self.pressing = Trickle(per_turn=8)
