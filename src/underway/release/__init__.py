"""The release-operator: takes every cluster to a Release, while the engines serve."""

from underway.release.impl.driver import ROLE as RELEASE_OPERATOR
from underway.release.module import run_releases

__all__ = ["RELEASE_OPERATOR", "run_releases"]
