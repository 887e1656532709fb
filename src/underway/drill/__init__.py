"""Writes through the router during some action, then reads everything back."""

from underway.drill.impl.drill import Drill
from underway.drill.impl.marks import Change
from underway.drill.impl.plot import plot
from underway.drill.types import Interruption, Patience, Result, Slot, Target, Trace

__all__ = ["Change", "Drill", "Interruption", "Patience", "Result", "Slot", "Target", "Trace", "plot"]
