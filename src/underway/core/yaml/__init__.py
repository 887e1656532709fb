"""YAML is read and written here as Helm and kubectl do it."""

from underway.core.yaml.helm_values import merged, write_values
from underway.core.yaml.tree import Dialect, Fault, Fields, Items, Node, Scalar, is_null, parse_trees
from underway.core.yaml.values import meaning, parse_documents

__all__ = [
    "Dialect",
    "Fault",
    "Fields",
    "Items",
    "Node",
    "Scalar",
    "is_null",
    "meaning",
    "merged",
    "parse_documents",
    "parse_trees",
    "write_values",
]
