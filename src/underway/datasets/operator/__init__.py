"""This package holds the operators that decide when datasets load, and the agent's part that runs loaders."""

from underway.datasets.operator.choice import choose_file
from underway.datasets.operator.decision import decide
from underway.datasets.operator.impl.loaders import ClusterLoaders
from underway.datasets.operator.interface import DatasetFollowers, DatasetOperators
from underway.datasets.operator.module import dataset_operators, start_loaders
from underway.datasets.operator.situation import Engines, Situation

__all__ = [
    "ClusterLoaders",
    "DatasetFollowers",
    "DatasetOperators",
    "Engines",
    "Situation",
    "choose_file",
    "dataset_operators",
    "decide",
    "start_loaders",
]
