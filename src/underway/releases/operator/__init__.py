"""The release-operator takes every cluster to a Release, while the engines serve."""

from underway.releases.operator.checks import Cleared
from underway.releases.operator.decide import decide
from underway.releases.operator.impl.runner import ROLE as RELEASE_OPERATOR
from underway.releases.operator.module import check_release, run_releases
from underway.releases.operator.situation import Ask, Reserve, Situation
from underway.releases.operator.stages import OWN_CHART, NodeStage, present_stage
from underway.releases.operator.tenants import Tenant

__all__ = [
    "OWN_CHART",
    "RELEASE_OPERATOR",
    "Ask",
    "Cleared",
    "NodeStage",
    "Reserve",
    "Situation",
    "Tenant",
    "check_release",
    "decide",
    "present_stage",
    "run_releases",
]
