"""YAML is read and written here as Helm and kubectl do it."""

from underway.core.yaml.documents import PLAIN, Dialect, parse_documents, syntax_problem
from underway.core.yaml.helm_values import merged, write_values

__all__ = ["PLAIN", "Dialect", "merged", "parse_documents", "syntax_problem", "write_values"]
