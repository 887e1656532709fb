"""The lab runs a real Kubernetes on this machine, in namespaces of its own."""

from underway.lab.errors import LabError
from underway.lab.interface import Depot, FaultKind, Lab
from underway.lab.module import lab_remains, program, running_lab, start_lab, stop_lab

__all__ = [
    "Depot",
    "FaultKind",
    "Lab",
    "LabError",
    "lab_remains",
    "program",
    "running_lab",
    "start_lab",
    "stop_lab",
]
