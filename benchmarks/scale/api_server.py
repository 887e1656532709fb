"""A real etcd and kube-apiserver on loopback, with Underway's resource types."""

import asyncio
import contextlib
import json
import os
import random
import re
import secrets
import ssl
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from benchmarks.scale.processes import Child, running, until
from underway.core import LoopClock
from underway.core.kube import CRD, KubeModule, connect
from underway.lab import program

_CRDS = Path(__file__).parents[2] / "chart" / "crds"
_WRITES = re.compile(
    r'^apiserver_request_total\{.*,resource="(\w+)".*verb="(?:POST|PUT|PATCH|APPLY|DELETE)".*\} (\S+)$', re.M
)


@dataclass
class ApiServer:
    folder: Path
    """For this run's files."""
    network: str
    """The first two bytes of this run's loopback addresses."""
    cluster: KubeModule
    processes: list[Child]
    http: aiohttp.ClientSession

    def cpu_s(self):
        return sum(each.cpu_s() for each in self.processes)

    async def writes(self):
        """By resource, as the API server has counted them. Those that it refused count too."""
        counts = Counter()
        async with self.http.get("/metrics") as response:
            for resource, count in _WRITES.findall(await response.text()):
                counts[resource] += int(float(count))
        return counts


@contextlib.asynccontextmanager
async def api_server():
    """KUBECONFIG leads to it, here and in child processes."""
    async with contextlib.AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="underway-scale-")))
        network, token = f"127.{random.randrange(16, 250)}", secrets.token_hex(16)
        host, authority = f"{network}.0.1", folder / "apiserver.crt"
        etcd = stack.enter_context(_etcd(folder, host))
        server = stack.enter_context(_kube_apiserver(folder, host, token))
        await until(lambda: server.require_running() or (folder / "apiserver.key").exists(), "its key", 60)
        url = f"https://{host}:6443"
        http = aiohttp.ClientSession(
            url,
            headers={"Authorization": f"Bearer {token}"},
            connector=aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=authority)),
            timeout=aiohttp.ClientTimeout(total=60),
        )
        await stack.enter_async_context(http)
        await _served(http, "/readyz")
        await _served(http, "/api/v1/namespaces/default")
        os.environ["KUBECONFIG"] = str(_kubeconfig(folder, url, authority, token))
        cluster = await stack.enter_async_context(connect(LoopClock()))
        definitions = [yaml.safe_load(file.read_text()) for file in sorted(_CRDS.glob("*.yaml"))]
        for each in definitions:
            await cluster.kube.create(CRD, each)
        for each in definitions:
            await _served(http, f"/apis/underway.dev/v1alpha1/{each['spec']['names']['plural']}")
        yield ApiServer(folder, network, cluster, [etcd, server], http)


def _etcd(folder, host):
    return running(
        folder / "etcd.log",
        program("etcd"),
        f"--data-dir={folder}/etcd",
        "--logger=zap",
        f"--listen-client-urls=http://{host}:2379",
        f"--advertise-client-urls=http://{host}:2379",
        f"--listen-peer-urls=http://{host}:2380",
    )


def _kube_apiserver(folder, host, token):
    key = ec.generate_private_key(ec.SECP256R1()).private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    )
    (folder / "accounts.key").write_bytes(key)
    (folder / "users.csv").write_text(f"{token},admin,admin,system:masters\n")
    return running(
        folder / "kube-apiserver.log",
        program("kube-apiserver"),
        f"--etcd-servers=http://{host}:2379",
        "--watch-cache=false",  # as in the lab: it needs a newer etcd
        f"--bind-address={host}",
        f"--advertise-address={host}",
        "--endpoint-reconciler-type=none",  # it refuses a loopback address
        f"--cert-dir={folder}",
        f"--token-auth-file={folder}/users.csv",
        "--authorization-mode=RBAC",
        "--service-cluster-ip-range=10.96.0.0/16",
        f"--service-account-key-file={folder}/accounts.key",
        f"--service-account-signing-key-file={folder}/accounts.key",
        "--service-account-issuer=https://kubernetes.default.svc",
        # Both wait for controllers that are not there.
        "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
    )


def _kubeconfig(folder, url, authority, token):
    content = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "scale", "cluster": {"server": url, "certificate-authority": str(authority)}}],
        "users": [{"name": "scale", "user": {"token": token}}],
        "contexts": [{"name": "scale", "context": {"cluster": "scale", "user": "scale"}}],
        "current-context": "scale",
    }
    (path := folder / "kubeconfig").write_text(json.dumps(content))
    return path


async def _served(http, path):
    async with asyncio.timeout(90):
        while True:
            with contextlib.suppress(aiohttp.ClientError):
                async with http.get(path) as response:
                    if response.ok:
                        return
            await asyncio.sleep(0.2)
