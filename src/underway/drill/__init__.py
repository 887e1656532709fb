"""Writes through the router during some action, then reads everything back."""

from underway.drill.impl.drill import Drill
from underway.drill.types import Patience, Result, Target

__all__ = ["Drill", "Patience", "Result", "Target"]
