"""Releases in an upgradable lab, and a witness of what they do to its nodes."""

import asyncio
import contextlib
import json
import threading
import time
from collections import defaultdict
from pathlib import Path

import underway
from tests.support.site import Site
from tests.support.waiting import until
from underway.api import Kind, Object
from underway.cli.demos.artifacts import publish_manifest
from underway.core import LoopClock, Refused, Unavailable
from underway.core.kube import connect
from underway.lab import program, running_lab, start_lab, stop_lab

RIGHTS = {"releases": {"enabled": True, "executors": True}}
ADMITTED = "underway.dev/admitted"


class WholeNode(Object, frozen=True, kw_only=True):
    spec: dict
    status: dict


NODE = Kind("v1", "Node", "nodes", WholeNode, namespaced=False)


@contextlib.contextmanager
def upgradable_site(nodes=3):
    """An upgradable lab that is up already is used, and left up."""
    program("helm", "4.2.0")
    with contextlib.ExitStack() as cleanup:
        if lab := running_lab():
            lab.load_operator_image(Path(underway.__file__).parent, underway.__version__)
        else:
            cleanup.callback(stop_lab)
            lab = start_lab(nodes=nodes, upgradable=True)
        with lab.entered():
            site = Site(lab)
            site.kubectl("create", "configmap", "ca", f"--from-literal=ca.crt={lab.depot.ca}")
        yield site


def release(site, version, os_tag=None, kubernetes=None, charts=(), name="r", **spec):
    """Without `os_tag`, no manifest is published."""
    registry = f"{site.lab.depot.registry}/release-manifest"
    if os_tag:
        registry = publish_manifest(site.lab.depot, version, os_tag, kubernetes, charts)
    manifest = {
        "apiVersion": "underway.dev/v1alpha1",
        "kind": "Release",
        "metadata": {"name": name},
        "spec": {"version": version, "registry": registry, "caConfigMap": "ca", **spec},
    }
    site.kubectl("apply", "-f", "-", stdin=json.dumps(manifest))


def release_status(site, name="r"):
    """Empty while the API server is away."""
    found = site.kubectl("get", "release", name, "-o", "json", "--request-timeout=2s", check=False)
    return json.loads(found.stdout or "{}").get("status", {})


def until_saying(site, text, name="r", timeout_s=300):
    def says():
        return text in release_status(site, name).get("waiting", {}).get("message", "")

    until(says, f"{name} to say {text!r}", timeout_s, every_s=0.3)


def failure_of(site, name="r"):
    waited = site.underway("release wait", name, "--timeout=240", check=False)
    assert waited.returncode, waited.stdout
    return waited.stderr.strip().splitlines()[-1]


class NodeWitness:
    """Looks at the Nodes from outside, ten times a second."""

    def __init__(self, site):
        self._site = site
        self._over = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._watch()))
        self.boots = defaultdict(list)
        self.most_at_once = 0
        self.admitted = {}
        """When each node was first seen admitted to each Plan."""
        self.finished = {}
        """And when it was first seen Ready after a reboot, with that Plan's done label or no admission."""
        self._boots_then = {}

    def __enter__(self):
        self._thread.start()
        until(lambda: self.boots, "a first look at the nodes")
        return self

    def __exit__(self, *_):
        self._over.set()
        self._thread.join()

    def reboots(self):
        return {node: len(boots) - 1 for node, boots in sorted(self.boots.items())}

    async def _watch(self):
        async with connect(LoopClock(), self._site.cluster) as cluster:
            while not self._over.is_set():
                with contextlib.suppress(Unavailable, Refused, TimeoutError):
                    async with asyncio.timeout(1):
                        self._note(await cluster.kube.list(NODE), time.monotonic())
                await asyncio.sleep(0.1)

    def _note(self, nodes, now):
        self.most_at_once = max(self.most_at_once, sum(ADMITTED in node.metadata.labels for node in nodes))
        for node in nodes:
            labels, boots = node.metadata.labels, self.boots[node.name]
            if (boot := node.status["nodeInfo"]["bootID"]) not in boots:
                boots.append(boot)
            if plan := labels.get(ADMITTED):
                self.admitted.setdefault((node.name, plan), now)
                self._boots_then.setdefault((node.name, plan), boot)
            ready = any(
                (each["type"], each["status"]) == ("Ready", "True") for each in node.status["conditions"]
            )
            for (name, each), earlier in self._boots_then.items():
                done = f"plan.upgrade.cattle.io/{each}" in labels or plan != each
                if name == node.name and boot != earlier and ready and done:
                    self.finished.setdefault((name, each), now)
