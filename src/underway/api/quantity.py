"""This module parses Kubernetes quantities, such as 1Gi or 500m."""

from decimal import Decimal
from string import ascii_letters

_UNITS = {"n": Decimal("1e-9"), "u": Decimal("1e-6"), "m": Decimal("1e-3"), "": Decimal(1)}
_UNITS |= {unit: Decimal(1000**power) for power, unit in enumerate("kMGTPE", 1)}
_UNITS |= {f"{unit}i": Decimal(1024**power) for power, unit in enumerate("KMGTPE", 1)}


def amount(quantity: str) -> Decimal:
    number = quantity.rstrip(ascii_letters)
    return Decimal(number) * _UNITS[quantity[len(number) :]]
