"""A real Kubernetes on this machine, in namespaces of its own."""

from underway.lab.errors import LabError
from underway.lab.module import program

__all__ = ["LabError", "program"]
