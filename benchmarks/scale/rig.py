"""Masters and agent as processes, around one Topology, with stand-ins for all that is absent."""

import contextlib
import itertools
import secrets
import sys
from datetime import UTC, datetime

from benchmarks.scale.api_server import api_server
from benchmarks.scale.engines import CONTROL_PORT, pairs
from benchmarks.scale.kubelets import add_nodes, pod_of, run_kubelets
from benchmarks.scale.processes import running
from benchmarks.scale.router import Router
from underway import __version__
from underway.api import SUBDOMAIN, names
from underway.clusters.membership import provide_hub_identity
from underway.core import Supervisor
from underway.core.kube import DEPLOYMENT, POD

_TOPOLOGY = "scale"


def settings(image):
    component = {"name": "main", "main": True, "template": {"spec": {"containers": [{"name": "main"}]}}}
    custom = {"port": 7000, "controlPort": CONTROL_PORT, "selfFenceSeconds": 0, "components": [component]}
    # Each sub-domain has two light engines, so there is none to play a spare.
    return {"driver": "custom", "image": image, "engines": 2, "spare": "never", "custom": custom}


async def install(kube):
    """What the operators need of the chart. An agent with no Deployment would terminate.

    All agents share one pod, which they read to learn how their engines' pods must look.
    """
    await provide_hub_identity(kube, datetime.now(UTC))
    labels = {names.COMPONENT_LABEL: "agent"}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "agent", "image": "none"}]}}
    spec = {"selector": {"matchLabels": labels}, "template": template}
    await kube.create(DEPLOYMENT, {"metadata": {"name": names.AGENT, "labels": labels}, "spec": spec})
    await kube.create(POD, pod_of("agent", template, "node-0"))


class Replicas:
    """Starts masters and agents, which end with `stack`."""

    def __init__(self, api, stack):
        self._api = api
        self._stack = stack
        self._numbers = itertools.count(10)
        self._hosts = {}
        self.started = {"masters": [], "agent": []}
        (api.folder / "token").write_text(secrets.token_hex(16))

    def start(self, role):
        number, folder = next(self._numbers), self._api.folder
        host = f"{self._api.network}.0.{number}"
        child = self._stack.enter_context(
            running(
                folder / f"{role}-{number}.log",
                *(sys.executable, "-m", "benchmarks.scale.replica", role),
                POD_NAME=role,
                POD_IP=host,
                TOPOLOGY=_TOPOLOGY,
                BINDS="false",
                TOKEN_FILE=str(folder / "token"),
                MASTERS_FILE=str(folder / "masters"),
            )
        )
        self._hosts[child] = host
        self.started[role].append(child)
        return child

    def lead_to(self, masters):
        (self._api.folder / "masters").write_text(self._hosts[masters])

    def host_of(self, child):
        return self._hosts[child]


class Rig:
    def __init__(self, api, engines, router, subdomains, replicas, services):
        self.api = api
        self.engines = engines
        self.router = router
        self.subdomains = subdomains
        self.replicas = replicas
        self.leaders = {}
        self._services = services

    def start(self):
        self._services.start("kubelets", lambda: run_kubelets(self.api.cluster, self.engines))
        self.leaders["masters"] = self.replicas.start("masters")
        self.replicas.lead_to(self.leaders["masters"])
        self.leaders["agent"] = self.replicas.start("agent")

    async def stop(self):
        for child in self.leaders.values():
            child.end()
        await self._services.stop("kubelets")

    async def apply(self, images):
        """As Helm does. The client of the operators would not wait long enough for a large one."""
        entries = [{"name": name, **settings(image)} for name, image in images.items()]
        topology = {
            "apiVersion": "underway.dev/v1alpha1",
            "kind": "Topology",
            "metadata": {"name": _TOPOLOGY},
            "spec": {"operatorVersion": __version__, "subdomains": entries},
        }
        async with self.api.http.patch(
            f"/apis/underway.dev/v1alpha1/namespaces/default/topologies/{_TOPOLOGY}?fieldManager=helm",
            json=topology,
            headers={"Content-Type": "application/apply-patch+yaml"},
        ) as response:
            if not response.ok:
                raise RuntimeError(f"the Topology was refused: {(await response.text())[:500]}")

    def ready(self, image):
        """The sub-domains that are ready on that image."""
        return {
            each.name
            for each in self.subdomains.all()
            if each.spec.image == image and each.status.holds("Ready", each.metadata.generation)
        }

    def peak_mib(self):
        return {role: max(each.peak_mib() for each in all_) for role, all_ in self.replicas.started.items()}

    def cpu_s(self):
        return {role: child.cpu_s() for role, child in self.leaders.items()}


@contextlib.asynccontextmanager
async def rig(subdomains):
    async with api_server() as api, contextlib.AsyncExitStack() as stack:
        await install(api.cluster.kube)
        engines, router = pairs(subdomains, api.network), Router()
        for engine in engines.values():
            stack.callback(engine.kill)
        services = await stack.enter_async_context(Supervisor())
        await add_nodes(api.cluster.kube)
        await stack.enter_async_context(router.running(api.cluster.kube, f"{api.network}.0.2"))
        store = await api.cluster.store(services, SUBDOMAIN)
        yield Rig(api, engines, router, store, Replicas(api, stack), services)
