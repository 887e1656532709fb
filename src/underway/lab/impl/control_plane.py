"""This module runs the control plane and the other processes in a cluster's gateway namespace."""

import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path

import underway
from underway.lab.impl.api import API_FAILURES, Api
from underway.lab.impl.cgroups import Cgroup
from underway.lab.impl.conda import PREFIX
from underway.lab.impl.daemon import SYSTEM_PATH, Daemon
from underway.lab.impl.layout import API_PORT, DNS_DOMAIN, SERVICE_RANGE, Cluster
from underway.lab.impl.network import Namespace
from underway.lab.impl.programs import Programs
from underway.lab.impl.shell import Argv, wait_until

_CORE = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
PROGRAMS = (*_CORE, "kube-proxy", "nft")
PROXY_HEALTH_PORT = 10256
PROXY_FLAGS = (
    "--proxy-mode=nftables",
    "--iptables-min-sync-period=0",  # it applies to nftables too
    # Zeros leave the kernel's settings alone; the first is machine-wide.
    "--conntrack-max-per-core=0",
    "--conntrack-tcp-timeout-established=0",
    "--conntrack-tcp-timeout-close-wait=0",
    "--oom-score-adj=0",
)
_CONTROLLER_FLAGS = ("--leader-elect=false", "--secure-port=0", "--kube-api-qps=200", "--kube-api-burst=400")


class ControlPlane:
    def __init__(self, cluster: Cluster, programs: Programs) -> None:
        self._cluster = cluster
        self._programs = programs
        self._started: list[Daemon] = []

    @property
    def cgroup(self) -> Cgroup:
        """This cgroup holds the control plane. DNS, volumes and kube-proxy are outside, to outlast it."""
        return self._cluster.cgroup.child("control-plane")

    def is_whole(self) -> bool:
        return all(self._daemon(name).pid for name in _CORE)

    def start_api(self) -> None:
        pki = self._cluster.pki
        self._start_program(
            "etcd",
            "--data-dir=etcd",
            "--logger=zap",
            # etcd shares a disk with the cache, where a sync can take longer than a Lease lasts.
            # No fault of the lab's takes its unsynced writes.
            "--unsafe-no-fsync",
            "--listen-client-urls=http://127.0.0.1:2379",
            "--advertise-client-urls=http://127.0.0.1:2379",
            "--listen-peer-urls=http://127.0.0.1:2380",
        )
        self._start_program(
            "kube-apiserver",
            "--etcd-servers=http://127.0.0.1:2379",
            f"--advertise-address={self._cluster.gateway}",
            f"--secure-port={API_PORT}",
            f"--service-cluster-ip-range={SERVICE_RANGE}",
            f"--tls-cert-file={pki}/api.crt",
            f"--tls-private-key-file={pki}/api.key",
            f"--client-ca-file={pki}/ca.crt",
            f"--kubelet-client-certificate={pki}/admin.crt",
            f"--kubelet-client-key={pki}/admin.key",
            "--kubelet-preferred-address-types=InternalIP",
            f"--service-account-key-file={pki}/service-accounts.key",
            f"--service-account-signing-key-file={pki}/service-accounts.key",
            f"--service-account-issuer=https://kubernetes.default.svc.{DNS_DOMAIN}",
            "--authorization-mode=RBAC",
            "--allow-privileged",
        )

    def await_api(self) -> None:
        api = Api(self._cluster.gateway, self._cluster.pki)
        self.wait_for("the API server", lambda: api.call("GET", "/readyz"))

    def wait_for(self, what: str, condition: Callable[[], object]) -> None:
        """Wait in the cluster's network. Fail at once if a process that was started here has stopped."""

        def holds() -> object:
            for daemon in self._started:
                daemon.require()
            try:
                return condition()
            except API_FAILURES:
                return False

        with Namespace.of(self._cluster).entered():
            wait_until(holds, f"{what} in {self._cluster.name}")

    def start_controllers(self) -> None:
        cluster = self._cluster
        kubeconfig = f"--kubeconfig={cluster.kubeconfig}"
        self._start_program(
            "kube-controller-manager",
            kubeconfig,
            *_CONTROLLER_FLAGS,
            f"--service-account-private-key-file={cluster.pki}/service-accounts.key",
            f"--root-ca-file={cluster.pki}/ca.crt",
            # A new node keeps its not-ready taint until the next round of checks.
            "--node-monitor-period=1s",
            # By default it makes this folder under /usr.
            f"--flex-volume-plugin-dir={cluster.folder}/volume-plugins",
        )
        self._start_program("kube-scheduler", kubeconfig, *_CONTROLLER_FLAGS)

    def start_addons(self) -> None:
        cluster = self._cluster
        self._start_module("addons", cluster.gateway, cluster.exposed_prefix, cluster.pki, cluster.folder)
        if cluster.upgradable:
            lab = cluster.folder.parent, cluster.cgroup.name.partition("/")[0]
            shape = str(cluster.number), str(len(cluster.nodes))
            self._start_module("upgrades", self._programs.cache.root, *lab, *shape)

    def start_proxy(self) -> None:
        """Give the gateway Service rules of its own, so that its clients depend on no node but the pod's."""
        self._start_program(
            "kube-proxy",
            f"--kubeconfig={self._cluster.kubeconfig}",
            *PROXY_FLAGS,
            f"--hostname-override={self._cluster.nodes[0].name}",  # it insists on a Node that exists
            PATH=f"{self._programs.path('nft').parent}{os.pathsep}{SYSTEM_PATH}",
        )

    def restart_proxy(self) -> None:
        """Restart kube-proxy, whose rules stay in place meanwhile.

        After an outage it would otherwise back off for up to a minute.
        """
        proxy = self._daemon("kube-proxy")
        if pid := proxy.pid:
            os.kill(pid, signal.SIGKILL)
        wait_until(lambda: proxy.pid is None, "kube-proxy to end")
        self.start_proxy()

    def _start_program(self, name: str, *flags: str, **environment: str) -> None:
        self._start(name, [self._path(name), *flags], **environment)

    def _path(self, program: str) -> Path:
        """Return a program's path. An upgradable cluster runs the Kubernetes on its first node's disk."""
        if not self._cluster.upgradable or program == "etcd":
            return self._programs.path(program)
        disk = self._cluster.nodes[0].folder
        replaced, original = (disk / layer / PREFIX / "bin" / program for layer in ("changes", "kubernetes"))
        return replaced if replaced.exists() else original

    def _start_module(self, name: str, *arguments: str | Path) -> None:
        argv = [sys.executable, "-m", f"underway.lab.impl.{name}", *arguments]
        self._start(name, argv, PYTHONPATH=str(Path(underway.__file__).parent.parent))

    def _start(self, name: str, argv: Argv, **environment: str) -> None:
        daemon = self._daemon(name)
        daemon.start([*Namespace.of(self._cluster).entering(), *argv], **environment)
        self._started.append(daemon)

    def _daemon(self, name: str) -> Daemon:
        cgroup = self.cgroup if name in _CORE else self._cluster.cgroup.child("addons")
        return Daemon(name, self._cluster.folder, cgroup)
