"""The release-operator: takes every cluster to a Release, while the engines serve."""

from underway.release.checks import Cleared
from underway.release.decide import decide
from underway.release.impl.runner import ROLE as RELEASE_OPERATOR
from underway.release.legs import OWN_CHART, NodeLeg, present_leg
from underway.release.module import check_release, run_releases
from underway.release.situation import Ask, Note, Situation
from underway.release.tenants import Tenant

__all__ = [
    "OWN_CHART",
    "RELEASE_OPERATOR",
    "Ask",
    "Cleared",
    "NodeLeg",
    "Note",
    "Situation",
    "Tenant",
    "check_release",
    "decide",
    "present_leg",
    "run_releases",
]
