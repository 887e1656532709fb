"""Reference data: the operators that decide when it is loaded, and the agent's part that runs the loaders."""

from underway.datasets.contract import (
    CONFIG_MAP_PATH,
    REFUSED_EXIT_CODE,
    Assignment,
    choose_file,
    file_digest,
)
from underway.datasets.decision import Decision, decide
from underway.datasets.interface import DatasetOperators, Loaders
from underway.datasets.module import DatasetsModule, start_loaders
from underway.datasets.situation import Engines, Situation

__all__ = [
    "CONFIG_MAP_PATH",
    "REFUSED_EXIT_CODE",
    "Assignment",
    "DatasetOperators",
    "DatasetsModule",
    "Decision",
    "Engines",
    "Loaders",
    "Situation",
    "choose_file",
    "decide",
    "file_digest",
    "start_loaders",
]
