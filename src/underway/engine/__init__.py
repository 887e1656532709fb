"""The roles that run the engines of one cluster."""

from underway.engine.interface import Engines
from underway.engine.module import start_engines

__all__ = ["Engines", "start_engines"]
