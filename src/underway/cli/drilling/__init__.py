"""This package writes through the router during some action, and then reads everything back."""

from underway.cli.drilling.impl.drill import Drill
from underway.cli.drilling.impl.marks import Change
from underway.cli.drilling.impl.plot import plot
from underway.cli.drilling.types import Interruption, Patience, Result, Slot, Trace

__all__ = ["Change", "Drill", "Interruption", "Patience", "Result", "Slot", "Trace", "plot"]
