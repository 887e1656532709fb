"""This package holds the operators that decide when datasets load, and the agent's part that runs loaders."""

from underway.datasets.operator.choice import choose_file
from underway.datasets.operator.decision import Decision, decide
from underway.datasets.operator.interface import DatasetFollowers, DatasetOperators, Loaders
from underway.datasets.operator.module import DatasetsModule, start_loaders
from underway.datasets.operator.situation import Engines, Situation

__all__ = [
    "DatasetFollowers",
    "DatasetOperators",
    "DatasetsModule",
    "Decision",
    "Engines",
    "Loaders",
    "Situation",
    "choose_file",
    "decide",
    "start_loaders",
]
