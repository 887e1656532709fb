"""This module finds out who would act on a Plan or a HelmChart. The agent and the executors must agree."""

from dataclasses import dataclass

from underway.api import names
from underway.core.kube import DEPLOYMENT, NODE, Kube, Workload

EXECUTORS = "underway-executors"
"""This names the executors' Deployment, and the account in `kube-system` under which their Jobs run."""


@dataclass(frozen=True)
class PlanHome:
    """Plans go to this namespace, as a controller sees only one. Their Jobs need an account there."""

    namespace: str
    account: str


@dataclass(frozen=True)
class Installed:
    upgrade_controller: PlanHome | None
    helm_controller: bool
    executors: bool

    @property
    def plan_home(self) -> PlanHome | None:
        return self.upgrade_controller or (PlanHome("kube-system", EXECUTORS) if self.executors else None)

    @property
    def serves_charts(self) -> bool:
        return self.helm_controller or self.executors


async def find_controllers(everywhere: Kube) -> Installed:
    deployments = await everywhere.list(DEPLOYMENT)
    homes = (
        PlanHome(each.metadata.namespace, each.spec.template.spec.service_account_name)
        for each in deployments
        if _runs(each, "system-upgrade-controller")
    )
    # RKE2 and k3s have Helm Controller built in. Flux has another program of that name.
    versions = [node.status.node_info.kubelet_version for node in await everywhere.list(NODE)]
    built_in = any("+rke2" in version or "+k3s" in version for version in versions)
    return Installed(
        upgrade_controller=next(homes, None),
        helm_controller=built_in or any(_runs(each, "rancher/helm-controller") for each in deployments),
        executors=any(each.metadata.labels.get(names.COMPONENT_LABEL) == "executors" for each in deployments),
    )


def _runs(deployment: Workload, image: str) -> bool:
    return any(image in each.image for each in deployment.spec.template.spec.containers)
