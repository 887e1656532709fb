"""This package writes through the router during some action, and then reads everything back."""

from underway.cli.drilling.impl.drill import Drill
from underway.cli.drilling.impl.plot import plot
from underway.cli.drilling.types import Change, Patience, Result

__all__ = ["Change", "Drill", "Patience", "Result", "plot"]
