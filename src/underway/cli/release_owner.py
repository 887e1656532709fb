"""This module describes, for the status report, the HelmChart that owns Underway's own Helm release."""

from underway.api import names
from underway.cli.installation import Installation
from underway.core import Refused
from underway.core.kube import DEPLOYMENT
from underway.releases.controllers import is_made_by_us, owner_notice, owning_chart


async def helm_chart_of(underway: Installation) -> dict[str, str] | None:
    """Describe the owning HelmChart, if any. Return None if a Release uses it, or the user may not look."""
    try:
        agent = await underway.kube.get(DEPLOYMENT, names.AGENT)
        release = agent.metadata.annotations.get("meta.helm.sh/release-name") if agent else None
        chart = await owning_chart(underway.everywhere, release, underway.kube.namespace) if release else None
    except Refused:
        return None
    if not chart or is_made_by_us(chart):
        return None
    message, command = owner_notice(chart)
    return {"name": chart.name, "namespace": chart.metadata.namespace, "message": message, "next": command}
