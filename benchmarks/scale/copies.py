"""Fills a rig with copies of a sub-domain at rest, for a fifth of the writes that their launch takes."""

import asyncio
import json
import re

import msgspec

from underway.agent.engine.impl.children import template_digest
from underway.api import Engine
from underway.core.kube import UNTRACKED
from underway.drivers import all_drivers

_CORE = "/api/v1/namespaces/default"
_OWN = "/apis/underway.dev/v1alpha1/namespaces/default"
# Whatever an object refers to comes before it. Statuses refer to everything, and come last.
_KINDS = (
    f"{_CORE}/secrets",
    f"{_OWN}/engines",
    f"{_CORE}/services",
    f"{_CORE}/persistentvolumeclaims",
    "/apis/policy/v1/namespaces/default/poddisruptionbudgets",
    "/apis/networking.k8s.io/v1/namespaces/default/networkpolicies",
    "/apis/apps/v1/namespaces/default/statefulsets",
    f"{_CORE}/pods",
    f"{_OWN}/subdomains",
)
_WITH_STATUS = "/engines", "/pods", "/subdomains"
_CHOSEN = "name", "labels", "annotations", "finalizers", "ownerReferences"
_COPIERS = 6
_PORTS_EACH = 2


async def copy(rig, model, names):
    """No operator may run meanwhile."""
    objects = []
    for path in _KINDS:
        found = await _call(rig, "GET", f"{path}?labelSelector=underway.dev/subdomain={model}")
        kind = {"apiVersion": found["apiVersion"], "kind": found["kind"].removesuffix("List")}
        objects += [(path, each | kind) for each in found["items"]]
    waiting = enumerate(names, 1)

    async def work():
        for number, name in waiting:
            await _Copy(rig, model, name, number).make(objects)

    await asyncio.gather(*(work() for _ in range(_COPIERS)))


class _Copy:
    def __init__(self, rig, model, name, number):
        self._rig = rig
        self._number = number
        self._pairs = [(rig.engines[f"{model}-e{n}"], rig.engines[f"{name}-e{n}"]) for n in (1, 2)]
        self._words = {model: name} | {old.host: new.host for old, new in self._pairs}
        """Each name, UID, address and digest of the model, with the copy's."""

    async def make(self, objects):
        for path, original in objects:
            await self._create(path, original)
        for old, new in self._pairs:
            new.restore(self._translated(old.saved()))
            await new.start()
        for path, original in objects:
            if path.endswith(_WITH_STATUS):
                name = self._translated(original["metadata"]["name"])
                change = {"status": self._translated(original["status"])}
                await _call(self._rig, "PATCH", f"{path}/{name}/status", change)

    async def _create(self, path, original):
        about = original["metadata"]
        manifest = original | {"metadata": {key: about[key] for key in _CHOSEN if key in about}}
        manifest = self._translated({key: value for key, value in manifest.items() if key != "status"})
        if original["kind"] == "Service":
            del manifest["spec"]["clusterIP"], manifest["spec"]["clusterIPs"]
            if about["labels"]["underway.dev/component"] == "route":
                manifest["spec"]["ports"][0]["targetPort"] += _PORTS_EACH * self._number
        made = await _call(self._rig, "POST", path, manifest)
        if "managedFields" not in about:
            await _call(self._rig, "PATCH", f"{path}/{made['metadata']['name']}", UNTRACKED)
        self._words[about["uid"]] = made["metadata"]["uid"]
        if original["kind"] == "Service":
            self._words[original["spec"]["clusterIP"]] = made["spec"]["clusterIP"]
        if original["kind"] == "Engine":
            self._words[_digest(original)] = _digest(made)

    def _translated(self, value):
        words = re.compile(rf"\b({'|'.join(map(re.escape, self._words))})\b")
        return json.loads(words.sub(lambda found: self._words[found[0]], json.dumps(value)))


def _digest(engine):
    return template_digest(msgspec.convert(engine, Engine), all_drivers()["custom"])


async def _call(rig, method, path, body=None):
    headers = {"Content-Type": "application/merge-patch+json"} if method == "PATCH" else {}
    async with rig.api.http.request(method, path, json=body, headers=headers) as response:
        if not response.ok:
            raise RuntimeError(f"{method} {path}: {await response.text()}")
        return await response.json()
