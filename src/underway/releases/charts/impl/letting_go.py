"""This module removes a HelmChart that we have made, and keeps its Helm release."""

from underway.core.kube import SECRET, Kube, full_name
from underway.releases.charts.impl.situation import HOME, key_of
from underway.releases.charts.impl.stated import our_secrets
from underway.releases.controllers import HELM_CHART, UNMANAGED, HelmChart

_UNINSTALLER = "wrangler.cattle.io/on-helm-chart-remove"


async def let_go(everywhere: Kube, chart: HelmChart) -> None:
    """Remove the HelmChart and our Secrets. The HelmChart goes last, so that interrupted work is found."""
    # This is one write, so that the controller neither adds its finalizer again nor uninstalls.
    metadata = {
        "resourceVersion": chart.metadata.resource_version,
        "annotations": {UNMANAGED: "true"},
        "finalizers": [each for each in chart.metadata.finalizers if each != _UNINSTALLER],
    }
    await everywhere.patch(HELM_CHART, key_of(chart), {"metadata": metadata})
    for name in our_secrets(chart.name):
        if secret := await everywhere.get(SECRET, full_name(HOME, name)):
            await everywhere.delete(SECRET, secret)
    await everywhere.delete(HELM_CHART, chart)
