"""This module brings one cluster up, in stages so that several clusters can start side by side."""

import socket
from collections.abc import Callable
from contextlib import closing
from functools import partial
from http.client import HTTPConnection

from underway.lab.impl.addons.volumes import STORAGE_CLASS, STORAGE_CLASSES
from underway.lab.impl.api import Api, Object
from underway.lab.impl.control_plane import PROXY_HEALTH_PORT, ControlPlane
from underway.lab.impl.layout import API_SERVICE_ADDRESS, Cluster
from underway.lab.impl.machine import Machine
from underway.lab.impl.network import build_network
from underway.lab.impl.programs import Programs

_CONTROL_PLANE_ROLE = {"metadata": {"labels": {"node-role.kubernetes.io/control-plane": "true"}}}


class ClusterStartup:
    def __init__(self, cluster: Cluster, programs: Programs) -> None:
        self._cluster = cluster
        self._programs = programs
        self._control_plane = ControlPlane(cluster, programs)
        self._machines = [Machine(cluster, node) for node in cluster.nodes]

    def power_on(self, registry_ca: str | None) -> None:
        """Boot the nodes until they can take images, and start the API server without waiting for it."""
        build_network(self._cluster, self._programs.path("ip"))
        for machine in self._machines:
            machine.install(self._programs)
            if registry_ca:
                machine.make_upgradable(registry_ca)
        self._control_plane.start_api()
        for machine in self._machines:
            machine.boot()
        self._await("containerd", lambda: all(machine.runtime_is_up() for machine in self._machines))

    def join_nodes(self) -> None:
        api = Api(self._cluster.gateway, self._cluster.pki)
        self._await("the API server", lambda: api.call("GET", "/readyz"))
        self._control_plane.start_controllers()
        self._control_plane.start_addons()
        for machine in self._machines:
            machine.join_cluster()
        self._await("the nodes to register", lambda: len(_nodes(api)) == len(self._machines))
        if self._cluster.upgradable:
            # A kubelet may not give itself a role.
            first = f"/api/v1/nodes/{self._cluster.nodes[0].name}"
            self._await("the first node's role", lambda: api.call("PATCH", first, _CONTROL_PLANE_ROLE))
        self._control_plane.start_proxy()

    def await_ready(self) -> None:
        """Return once a pod can be made, scheduled, given a volume and reached."""
        api = Api(self._cluster.gateway, self._cluster.pki)
        self._await("the nodes to be ready", lambda: all(map(_takes_pods, _nodes(api))))
        for what, path in {
            "the default service account": "/api/v1/namespaces/default/serviceaccounts/default",
            "the published CA": "/api/v1/namespaces/default/configmaps/kube-root-ca.crt",
            "DNS and volumes": f"{STORAGE_CLASSES}/{STORAGE_CLASS}",
        }.items():
            self._await(what, partial(api.get, path))
        proxies = [self._cluster.gateway, *(node.address for node in self._cluster.nodes)]
        self._await("kube-proxy", lambda: all(map(_proxy_is_healthy, proxies)))
        self._await("the first Service", _api_service_answers)

    def _await(self, what: str, condition: Callable[[], object]) -> None:
        def holds() -> object:
            for machine in self._machines:
                machine.init.require()
            return condition()

        self._control_plane.wait_for(what, holds)


def _nodes(api: Api) -> list[Object]:
    return list(api.get("/api/v1/nodes")["items"])


def _takes_pods(node: Object) -> bool:
    conditions = {each["type"]: each["status"] for each in node["status"].get("conditions", ())}
    return conditions.get("Ready") == "True" and not node["spec"].get("taints")


def _proxy_is_healthy(address: str) -> bool:
    with closing(HTTPConnection(address, PROXY_HEALTH_PORT, timeout=5)) as connection:
        connection.request("GET", "/healthz")
        return connection.getresponse().status == 200


def _api_service_answers() -> bool:
    with socket.create_connection((API_SERVICE_ADDRESS, 443), timeout=0.2):
        return True
