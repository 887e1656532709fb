"""How often to repeat what costs more, the more there is of it."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Pace:
    """Between its bounds, the work per second stays the same however many items there are."""

    shortest_s: float
    longest_s: float
    items_per_s: float

    def interval_s(self, items: int) -> float:
        return min(max(items / self.items_per_s, self.shortest_s), self.longest_s)
