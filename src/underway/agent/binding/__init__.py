"""This package gives applications in other namespaces a sub-domain's connection details."""

from underway.agent.binding.impl.operator import BindingOperator
from underway.agent.binding.module import start_bindings, withdraw_bindings

__all__ = ["BindingOperator", "start_bindings", "withdraw_bindings"]
