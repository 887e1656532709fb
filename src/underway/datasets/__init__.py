"""Reference data: the operators that decide when it is loaded, and the agent's part that runs the loaders."""

from underway.datasets.choice import choose_file
from underway.datasets.decision import Decision, decide
from underway.datasets.interface import DatasetFollowers, DatasetOperators, Loaders
from underway.datasets.module import DatasetsModule, start_loaders
from underway.datasets.situation import Engines, Situation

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
