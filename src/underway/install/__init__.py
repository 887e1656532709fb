"""This package holds the Helm chart's values, generated files and hooks, and the checks before an install."""

from underway.core.yaml import merged
from underway.install.chart import OLDEST_KUBERNETES, chart_folder, generated_files
from underway.install.findings import OLDEST_HELM, Finding, HelmRelease, of_helm, some
from underway.install.given import (
    GivenValues,
    dropped_settings,
    image_values,
    next_values,
    read_given,
    setting,
    subdomain_entries,
)
from underway.install.hooks import (
    abort_releases,
    prepare,
    remove_agent,
    remove_topology,
    runs_operators,
    update_crds,
)
from underway.install.preflight import Preflight
from underway.install.pulls import pull_failure
from underway.install.reading import read_values, values_in
from underway.install.remains import kept_objects, remove_by_force
from underway.install.rights import Right, is_allowed
from underway.install.validation import problems

__all__ = [
    "OLDEST_HELM",
    "OLDEST_KUBERNETES",
    "Finding",
    "GivenValues",
    "HelmRelease",
    "Preflight",
    "Right",
    "abort_releases",
    "chart_folder",
    "dropped_settings",
    "generated_files",
    "image_values",
    "is_allowed",
    "kept_objects",
    "merged",
    "next_values",
    "of_helm",
    "prepare",
    "problems",
    "pull_failure",
    "read_given",
    "read_values",
    "remove_agent",
    "remove_by_force",
    "remove_topology",
    "runs_operators",
    "setting",
    "some",
    "subdomain_entries",
    "update_crds",
    "values_in",
]
