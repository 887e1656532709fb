"""The Helm chart's side in Python: its values, its generated files and its hooks."""

from underway.install.chart import chart_folder, generated_files
from underway.install.hooks import (
    abort_releases,
    prepare,
    remove_agent,
    remove_topology,
    runs_operators,
    update_crds,
)
from underway.install.reading import read_values
from underway.install.remains import kept_objects, remove_by_force
from underway.install.validation import problems

__all__ = [
    "abort_releases",
    "chart_folder",
    "generated_files",
    "kept_objects",
    "prepare",
    "problems",
    "read_values",
    "remove_agent",
    "remove_by_force",
    "remove_topology",
    "runs_operators",
    "update_crds",
]
