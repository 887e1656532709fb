"""This demo upgrades two clusters from one Release: OS, Kubernetes, a chart, the engines and pricing."""

import asyncio
import contextlib
import json
import sys
from dataclasses import dataclass
from pathlib import Path

from underway import __version__
from underway.api import RELEASE, DriverName
from underway.cli.connect import target
from underway.cli.demos.artifacts import KUBERNETES, SHOP, publish_manifest, write_shop
from underway.cli.demos.copies import watching_copies
from underway.cli.demos.narrator import Narrator, tally
from underway.cli.demos.pair import READY_S, SUBDOMAIN, demo_images, install, pools
from underway.cli.drilling import Drill, Result
from underway.cli.helm import Helm
from underway.cli.installation import Installation, installation
from underway.cli.members import join
from underway.cli.options import Options
from underway.cli.release_wait import until_applied
from underway.cli.wait import until_ready
from underway.core import Refused
from underway.core.kube import CONFIG_MAP, NODE
from underway.install import chart_folder
from underway.lab import Lab

LISTED_FROM_MS = 250
_MEMBER = "c2"
_VERSION = "2.0.0"
_RELEASE_S = 1200
_RIGHTS = {"releases": {"enabled": True, "executors": True}}
_PRICES = {"2026": "prefix,rate\n0033,0.018\n0049,0.021\n", "2027": "prefix,rate\n0033,0.016\n0049,0.019\n"}


@dataclass(frozen=True)
class NodeState:
    boot_id: str
    kubelet: str
    os: str


@dataclass(frozen=True)
class Pause:
    at_s: float
    """This time counts from the creation of the Release."""
    ms: float
    during: str


@dataclass(frozen=True)
class FullResult:
    result: Result
    seconds: float
    pauses: list[Pause]
    before: dict[str, NodeState]
    after: dict[str, NodeState]
    spares: int
    times_alone: int
    """The active was recorded as having the only copy this often."""


async def release_everything(
    driver: DriverName, lab: Lab, folder: Path, hub: Installation, narrator: Narrator
) -> FullResult:
    old, new = demo_images(driver)
    narrator.announce(f"Installing {old} with an engine in each cluster, its pricing, and the chart {SHOP}")
    await narrator.during(_set_up(hub, folder, _topology(driver, old, "2026")))
    registry = _publish(lab, folder, hub.kube.namespace, _topology(driver, new, "2027"))
    await hub.kube.create(CONFIG_MAP, {"metadata": {"name": "registry-ca"}, "data": {"ca.crt": lab.depot.ca}})
    before, clock = await _nodes(lab), asyncio.get_running_loop().time
    with Drill(driver, await target(hub, SUBDOMAIN, pool=pools(driver))) as drill:
        narrator.announce(f"Applying the Release {_VERSION} while four clients write")
        spec = {"version": _VERSION, "registry": registry, "caConfigMap": "registry-ca"}
        await hub.kube.create(RELEASE, {"metadata": {"name": "demo"}, "spec": spec})
        started, said, pauses = clock(), [""], list[Pause]()

        def figures() -> str:
            if (pause_ms := drill.lap()) >= LISTED_FROM_MS:
                pauses.append(Pause(round(clock() - started, 1), pause_ms, said[-1]))
            return tally(drill.progress())

        async with watching_copies(hub, SUBDOMAIN) as copies:
            await narrator.during(until_applied(hub.kube, "demo", _RELEASE_S, said.append), figures)
        seconds = round(clock() - started, 1)
        narrator.announce("Reading every acknowledged write back")
        result = drill.finish()
    await _require_new_engines(hub, new)
    return FullResult(result, seconds, pauses, before, await _nodes(lab), copies.spares, copies.times_alone)


def _topology(driver: DriverName, image: str, prices: str) -> dict[str, object]:
    pricing = {"version": prices, "from": {"configMap": f"pricing-{prices}"}, "key": ["prefix"]}
    subdomain = {
        "name": SUBDOMAIN,
        "driver": driver,
        "image": image,
        "constraints": [["@cluster", "GROUP_BY", "2"], ["@hostname", "UNIQUE"]],
        "datasets": {"pricing": pricing},
        "pool": {"enabled": pools(driver)},
    }
    return {"topology": {"subdomains": [subdomain]}}


async def _set_up(hub: Installation, folder: Path, topology: dict[str, object]) -> None:
    await install(hub, topology | _RIGHTS | {"gateway": {"type": "LoadBalancer"}})
    for version, table in _PRICES.items():
        prices = {"metadata": {"name": f"pricing-{version}"}, "data": {"pricing.csv": table}}
        await hub.kube.create(CONFIG_MAP, prices)
    (values := folder / "member.yaml").write_text(json.dumps(_RIGHTS))
    # Standard output is kept for the result.
    with contextlib.redirect_stdout(sys.stderr):
        await join(_MEMBER, values=values, options=Options(namespace=hub.kube.namespace))
    shop = write_shop(folder / SHOP)
    for context in None, _MEMBER:
        await Helm(hub.kube, context).run("install", SHOP, str(shop))
    await until_ready(hub, READY_S, lambda _: None)


def _publish(lab: Lab, folder: Path, namespace: str, topology: dict[str, object]) -> str:
    """Publish the charts and the manifest, and return the Release's `registry`.

    The engine's image and the pricing are values of Underway's own chart, which keeps its version.
    """
    lab.depot.publish_chart(folder / SHOP, "1.1.0")
    lab.depot.publish_chart(chart_folder(), __version__)
    charts: list[dict[str, object]] = [
        {"chart": SHOP, "version": "1.1.0", "namespace": namespace},
        {"chart": "underway", "version": __version__, "namespace": namespace, "values": topology},
    ]
    return publish_manifest(lab.depot, _VERSION, "2", KUBERNETES, charts)


async def _nodes(lab: Lab) -> dict[str, NodeState]:
    found = {}
    for cluster in lab.clusters:
        async with installation(Options(context=cluster)) as each:
            for node in await each.kube.list(NODE):
                info = node.status.node_info
                found[node.name] = NodeState(info.boot_id, info.kubelet_version, info.os_image)
    return found


async def _require_new_engines(hub: Installation, image: str) -> None:
    status = (await hub.subdomain(SUBDOMAIN)).status
    loaded = [each.loaded and each.loaded.version for each in status.datasets]
    if {each.image for each in status.engines} != {image} or loaded != ["2027"]:
        raise Refused(f"the release is applied, but {SUBDOMAIN} does not have {image} and the new pricing")
