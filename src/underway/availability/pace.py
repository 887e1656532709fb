"""This module sets how often a sub-domain's roles look at it when there is no news and nothing to await."""

from underway.availability.timeline import MAX_LAG_S
from underway.core import Pace

AT_REST = Pace(shortest_s=1.0, longest_s=MAX_LAG_S, items_per_s=200)
"""The interval grows with the number of sub-domains.

A lag cannot be judged from positions that are more than `MAX_LAG_S` apart.
"""
