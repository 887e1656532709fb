"""This package gives applications in other namespaces a sub-domain's connection details."""

from underway.agent.binding.interface import Bindings
from underway.agent.binding.module import start_bindings, withdraw_bindings

__all__ = ["Bindings", "start_bindings", "withdraw_bindings"]
