"""Finds out who would act on a Plan or a HelmChart. The agent and the executors must agree on that."""

from dataclasses import dataclass

from underway.api import Kind, Object, Part, names
from underway.core.kube import DETAILED_NODE, Container, Kube

EXECUTORS = "underway-executors"
"""Their Deployment, and the account in `kube-system` under which their Jobs run."""


class _PodSpec(Part, frozen=True, kw_only=True):
    service_account_name: str = "default"
    containers: tuple[Container, ...] = ()


class _Template(Part, frozen=True, kw_only=True):
    spec: _PodSpec


class _DeploymentSpec(Part, frozen=True, kw_only=True):
    template: _Template


class _Deployment(Object, frozen=True, kw_only=True):
    spec: _DeploymentSpec

    def runs(self, image: str) -> bool:
        return any(image in each.image for each in self.spec.template.spec.containers)


_DEPLOYMENT = Kind("apps/v1", "Deployment", "deployments", _Deployment)


@dataclass(frozen=True)
class PlanHome:
    """A controller sees only the Plans of one namespace, and its Jobs need an account there."""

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
    deployments = await everywhere.list(_DEPLOYMENT)
    homes = (
        PlanHome(each.metadata.namespace, each.spec.template.spec.service_account_name)
        for each in deployments
        if each.runs("system-upgrade-controller")
    )
    # RKE2 and k3s have Helm Controller built in. Flux has another program of that name.
    versions = [node.status.node_info.kubelet_version for node in await everywhere.list(DETAILED_NODE)]
    built_in = any("+rke2" in version or "+k3s" in version for version in versions)
    return Installed(
        upgrade_controller=next(homes, None),
        helm_controller=built_in or any(each.runs("rancher/helm-controller") for each in deployments),
        executors=any(each.metadata.labels.get(names.COMPONENT_LABEL) == "executors" for each in deployments),
    )
