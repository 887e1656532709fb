"""How often the roles of a sub-domain look at it while there is no news, and nothing to wait for."""

from underway.availability.timeline import MAX_LAG_S
from underway.core import Pace

AT_REST = Pace(shortest_s=1.0, longest_s=MAX_LAG_S, items_per_s=200)
"""By the number of sub-domains. A lag cannot be judged from positions that are further apart."""
