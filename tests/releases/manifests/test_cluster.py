"""Resolving a Release, and the commands that steer and follow one, against the real API server."""

import asyncio
import base64
import json

import pytest

from tests.core.oci.server import layer
from tests.releases.manifests.samples import CORE, chart, solution
from tests.support.waiting import eventually
from underway import __version__
from underway.api import RELEASE, TOPOLOGY, ReleaseSpec, names
from underway.cli.options import Options
from underway.cli.release_wait import until_applied
from underway.cli.releases import visible_releases
from underway.cli.repairs import retry
from underway.cli.status import status
from underway.cli.steering import abort, pause, resume
from underway.core import Refused, Unavailable
from underway.core.kube import CONFIG_MAP, SECRET
from underway.releases.manifests import resolve

pytestmark = pytest.mark.lab

NODE = {"name": "n1", "os": "InProgress", "kubernetes": "Pending"}
EAST = {"name": "east", "os": "InProgress", "kubernetes": "Pending", "nodes": [NODE]}


async def create(kube, name, version):
    await kube.create(RELEASE, {"metadata": {"name": name}, "spec": {"version": version, "configMap": "m"}})


async def report(kube, name, reason, message="so it is", **run):
    """As the release-operator would."""
    release = await kube.get(RELEASE, name)
    applied = {
        "type": "Applied",
        "status": str(reason == "Succeeded"),
        "reason": reason,
        "message": message,
        "observedGeneration": release.metadata.generation,
        "lastTransitionTime": "2026-01-01T00:00:00Z",
    }
    run = {"version": release.spec.version, "source": "s", "digest": "d", "clusters": [EAST]} | run
    await kube.patch_status(RELEASE, name, {"status": {"conditions": [applied], "run": run}})


async def test_resolving_reads_what_the_spec_names(cluster, registry, certificate):
    kube = cluster.kube

    async def config_map(name, data):
        await kube.create(CONFIG_MAP, {"metadata": {"name": name}, "data": data})

    registry.login = "basic"
    pushed = registry.push(layer({"release_manifest.yaml": CORE.encode()}), tag="1.0-a")
    login = {".dockerconfigjson": base64.b64encode(registry.docker_config().encode()).decode()}
    await kube.create(SECRET, {"metadata": {"name": "login"}, "data": login})
    await kube.create(SECRET, {"metadata": {"name": "blank"}})
    await config_map("ca", {"ca.crt": certificate.read_text()})
    await config_map("junk", {"ca.crt": "junk"})
    await config_map("files", {"a": solution(chart("shop")), "b": CORE})

    right = {"registry": f"oci://{registry.image('')}", "pull_secret": "login", "ca_config_map": "ca"}
    assert (await resolve(kube, ReleaseSpec(version="1.0+a", **right))).digest == pushed["digest"]
    stored = await resolve(kube, ReleaseSpec(version="1", config_map="files"))
    assert [each.chart for each in stored.target.charts] == ["crds", "balancer", "shop"]
    for change, cause in (
        ({"pull_secret": None}, "need a pull Secret"),
        ({"pull_secret": "none"}, "no pull Secret none"),
        ({"pull_secret": "blank"}, "no .dockerconfigjson"),
        ({"ca_config_map": None}, "certificate of 127.0.0.1 is not trusted"),
        ({"ca_config_map": "none"}, "no ConfigMap none"),
        ({"ca_config_map": "files"}, "has no ca.crt"),
        ({"ca_config_map": "junk"}, "not a certificate"),
        ({"registry": None, "config_map": "none"}, "no ConfigMap none"),
    ):
        with pytest.raises(Refused, match=cause):
            await resolve(kube, ReleaseSpec(version="1.0+a", **right | change))


async def test_steering(cluster, capsys):
    kube, options = cluster.kube, Options(namespace=cluster.kube.namespace)
    with pytest.raises(Refused, match="no topology in namespace"):
        await pause(options=options)
    await create(kube, "old", "1.9")
    await create(kube, "new", "1.10")
    with pytest.raises(Refused, match="name one of these Releases: old, new"):
        await pause(options=options)
    await report(kube, "old", "Succeeded", outcome="Applied")
    await report(kube, "new", "InProgress")

    await pause(options=options)
    assert (await kube.get(RELEASE, "new")).spec.paused
    assert "node n1 in east will still finish" in capsys.readouterr().out
    await resume(options=options)
    assert not (await kube.get(RELEASE, "new")).spec.paused

    retries = set()
    for name in ("release/new", "new"):
        await abort(options=options)
        assert (await kube.get(RELEASE, "new")).metadata.annotations[names.ABORT_ANNOTATION] == "1.10"
        await retry(name, options=options)
        annotations = (await kube.get(RELEASE, "new")).metadata.annotations
        assert list(annotations) == [names.RETRY_ANNOTATION]
        retries.add(annotations[names.RETRY_ANNOTATION])
    assert len(retries) == 2

    with pytest.raises(Refused, match="nothing to abort"):
        await abort("old", options=options)
    with pytest.raises(Refused, match="no Release 'nwe'; there is: old, new"):
        await retry("release/nwe", options=options)
    await retry("old", options=options)
    assert not (await kube.get(RELEASE, "old")).metadata.annotations

    await kube.create(TOPOLOGY, {"metadata": {"name": "t"}, "spec": {"operatorVersion": __version__}})
    capsys.readouterr()
    await status(options=Options(namespace=kube.namespace, output="json"))
    assert [each["state"] for each in json.loads(capsys.readouterr().out)["releases"]] == [
        "Applied",
        "InProgress",
    ]
    await status(options=options)
    assert "release new (1.10): in progress" in capsys.readouterr().out


async def test_waiting(cluster, proxy, proxied):
    kube, said = cluster.kube, []
    await create(kube, "r", "2")
    await report(kube, "r", "Failed", "n1 broke")
    with pytest.raises(Refused, match="r has failed: n1 broke"):
        await until_applied(kube, None, 30, said.append)
    for code in (403, 404):
        proxy.failures = [code]
        assert await visible_releases(proxied.kube) == [], "without the right, or the CRD"

    await kube.patch(RELEASE, "r", {"metadata": {"annotations": {names.RETRY_ANNOTATION: "1"}}})
    with pytest.raises(Unavailable, match=r"not applied after 0\.3 s: .* not taken up the retry"):
        await until_applied(kube, None, 0.3, lambda _: None)
    await report(kube, "r", "Succeeded", retried="1")
    await kube.patch(RELEASE, "r", {"spec": {"version": "3"}})

    proxy.failures = [503, 403]
    waiting = asyncio.create_task(until_applied(proxied.kube, None, 30, said.append))
    await eventually(lambda: len(said) == 2, "the server's return")
    assert "still waiting" in said[0] and "not seen the latest spec" in said[1]
    await report(kube, "r", "InProgress", "n1 reboots")
    await eventually(lambda: said[2:] == ["n1 reboots"], "the message")
    await report(kube, "r", "Succeeded")
    assert (await waiting).spec.version == "3"
