"""This module has each pair get its spare before the first node that it is on, and keep it to the end."""

from underway.api import Wait, names
from underway.releases.operator.situation import Reserve, Situation
from underway.releases.operator.stages import DONE, OWN_CHART
from underway.releases.operator.tenants import Tenant

_SEEDING_S = 7 * 3600
"""This is longer than a sub-domain waits for its spare."""


def reserve(situation: Situation, next_node: tuple[str, str] | None = None) -> Reserve | None:
    """Tell the pairs on `next_node` to get a spare, and those that the release is done with to let it go.

    Every sub-domain must be Ready, so that a rollout which a chart has begun is not missed.
    """
    run = situation.run
    clusters = [each for each in run.clusters if each.name in situation.clusters]
    nodes_left = {
        (cluster.name, node.name)
        for cluster in clusters
        for node in cluster.nodes
        if node.os not in DONE or node.kubernetes not in DONE
    }
    charts = (chart for cluster in clusters if cluster.name == names.HUB for chart in cluster.charts)
    rollout_ahead = any(chart.chart == OWN_CHART and chart.state not in DONE for chart in charts)

    def needs_spare(tenant: Tenant) -> bool:
        if not (tenant.takes_spare and tenant.record):
            return False
        if next_node in tenant.nodes_of_pair:
            return True
        # A pair that has found no node of its own for a spare may yet share one in a rollout.
        for_chart = rollout_ahead and tenant.record.spare_member is not None
        return tenant.reserved and (for_chart or not nodes_left.isdisjoint(tenant.nodes_of_pair))

    changes = {
        each.name: not each.reserved for each in situation.tenants if needs_spare(each) != each.reserved
    }
    return Reserve(changes) if changes else None


def until_seeded(situation: Situation) -> Wait | None:
    """Wait until each pair that was told has its spare, or has said that it goes without."""
    for each in situation.tenants:
        if not (each.reserved and each.takes_spare and each.record):
            continue
        spare, member = each.record.spare, each.record.spare_member
        if spare is None or not ((spare.seeded and not spare.excuse) if member else spare.excuse):
            message = f"waiting until {each.name} has a spare" + (f": {each.unready}" if each.unready else "")
            return Wait("Seeding", message, "underway status", _SEEDING_S)
    return None


def until_spares_gone(situation: Situation) -> Wait | None:
    """Wait for the spares to go, but for those that a person's cordon keeps."""
    for each in situation.tenants:
        if each.spare and not any(heard.report.cordoned for heard in each.engines.values()):
            return Wait("Removing", f"{each.name}: removing the spare {each.spare}", "underway status", 1800)
    return None
