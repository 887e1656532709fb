"""This is an ingress pod's process. It owns HAProxy, and needs nobody else once HAProxy serves."""

import asyncio
import os
import shutil
import signal
import sys
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from aiohttp import web

from underway.api import Metadata, names
from underway.core import LoopClock, Refused, Supervisor, run_process
from underway.core.kube import Kube, KubeModule, connect
from underway.core.pki import Authority
from underway.core.web import Replica, Tls, answer, probes, serving, tls_offer
from underway.ingress.impl.template_source import from_config_map, from_file
from underway.ingress.module import IngressModule
from underway.ingress.report import NAME, ROUTES_PATH, STATE_PATH
from underway.ingress.templates import Template

_MOUNTS = Path("/etc/underway")
# This folder outlasts the container.
_MEMORY = Path("/dev/shm/underway")
# Nothing tells a pod when every node has stopped sending it connections.
_LEAVE_SERVICE_S = 5.0


async def _read_template(kube: Kube) -> Template | None:
    if name := os.environ.get("TEMPLATE_CONFIG_MAP"):
        return await from_config_map(kube, name, os.environ["TEMPLATE_KEY"])
    return from_file(Path(file)) if (file := os.environ.get("TEMPLATE_FILE")) else None


async def _serve(cluster: KubeModule, ingress: IngressModule) -> None:
    replica = Replica.from_environment()
    token = replica.token("uid")
    pod = Metadata(name=replica.name, namespace=cluster.kube.namespace, uid=token.file.read_text())
    leaving = asyncio.Event()
    election = cluster.election(NAME, replica.identity)
    cluster.metrics.introduce("ingress", election.leading)
    routes = probes(cluster.metrics, lambda: ingress.proxy.serving and not leaving.is_set())
    routes.append(web.get(STATE_PATH, token.guard(lambda _: answer(ingress.state))))
    routes.append(web.get(ROUTES_PATH, token.guard(lambda _: answer(ingress.routes))))
    routes.append(tls_offer(True))
    # The only caller is the API server's proxy, which checks no certificate. So the ingress needs no Secret.
    now = datetime.now(UTC)
    tls = Tls(Authority.new(now).masters(now).entries)
    async with serving(routes, replica.every_address, names.HTTP_PORT, tls), Supervisor() as supervisor:
        lead = await ingress.start(supervisor, pod)
        # Until here the process has no clients, and SIGTERM ends it at once.
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, leaving.set)
        async with Supervisor() as standing:
            standing.start("election", lambda: election.run(lead))
            await leaving.wait()
        await asyncio.sleep(_LEAVE_SERVICE_S)
        await ingress.proxy.drain()


async def main() -> None:
    clock, haproxy = LoopClock(), Path(shutil.which("haproxy") or "haproxy")
    settings = msgspec.json.decode(os.environ["ROUTER_SETTINGS"], type=dict[str, str])
    _MEMORY.mkdir(0o700, exist_ok=True)
    async with connect(clock) as cluster:
        try:
            ingress = IngressModule(
                cluster, settings, lambda: _read_template(cluster.kube), haproxy, _MOUNTS, _MEMORY, clock
            )
        except Refused as error:
            sys.exit(str(error))
        await _serve(cluster, ingress)


if __name__ == "__main__":
    run_process(main)
