"""The lab runs a real Kubernetes on this machine, in namespaces of its own."""

from underway.lab.errors import LabError
from underway.lab.impl.faults.dispatch import FaultKind
from underway.lab.impl.upgrades.depot import Depot
from underway.lab.interface import Lab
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
