"""This package holds the Helm chart's values, generated files and hooks, and the checks before an install."""

from underway.install.chart import OLDEST_HELM, OLDEST_KUBERNETES, chart_folder
from underway.install.findings import Finding, HelmRelease, of_helm
from underway.install.given import dropped_settings, image_values, next_values, read_given, weakened_settings
from underway.install.hook_job import HookJob
from underway.install.hooks import abort_releases, prepare, remove_agent, remove_topology, runs_operators
from underway.install.preflight import Preflight
from underway.install.reading import GivenValues, read_values, setting, subdomain_entries, values_in
from underway.install.release_file import read_release, release_problems
from underway.install.remains import kept_objects, remove_by_force
from underway.install.rights import Right, is_allowed
from underway.install.validation import lacks_subdomains, problems

__all__ = [
    "OLDEST_HELM",
    "OLDEST_KUBERNETES",
    "Finding",
    "GivenValues",
    "HelmRelease",
    "HookJob",
    "Preflight",
    "Right",
    "abort_releases",
    "chart_folder",
    "dropped_settings",
    "image_values",
    "is_allowed",
    "kept_objects",
    "lacks_subdomains",
    "next_values",
    "of_helm",
    "prepare",
    "problems",
    "read_given",
    "read_release",
    "read_values",
    "release_problems",
    "remove_agent",
    "remove_by_force",
    "remove_topology",
    "runs_operators",
    "setting",
    "subdomain_entries",
    "values_in",
    "weakened_settings",
]
