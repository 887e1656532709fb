"""This module decides how often to repeat work whose cost grows with the number of items."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Pace:
    """While the interval is within its bounds, the work per second is the same for any number of items."""

    shortest_s: float
    longest_s: float
    items_per_s: float

    def interval_s(self, items: int) -> float:
        return min(max(items / self.items_per_s, self.shortest_s), self.longest_s)
