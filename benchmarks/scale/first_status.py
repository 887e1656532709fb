"""What it costs to give a first status to objects that are there already, beside kopf."""

import asyncio
import contextlib
import subprocess
import sys
from pathlib import Path

from benchmarks.scale.api_server import api_server
from benchmarks.scale.measures import OLD, say
from benchmarks.scale.processes import running, until
from benchmarks.scale.rig import Replicas, install, settings
from underway import __version__
from underway.api import SUBDOMAIN, names
from underway.core import Supervisor
from underway.lab.impl.cache import Cache

_HERE = Path(__file__).parent
_PINS = _HERE / "kopf-requirements.txt"
_CREATORS = 4


def kopf_python():
    def build(folder):
        subprocess.run([sys.executable, "-m", "venv", folder], check=True, timeout=120)
        pip = [folder / "bin" / "python", "-m", "pip", "--quiet", "--disable-pip-version-check"]
        subprocess.run([*pip, "install", "--requirement", _PINS], check=True, timeout=600)

    return Cache.of_user().entry("kopf", (_PINS.read_text(), sys.version), build) / "bin" / "python"


def _kopf(tuned):
    python = kopf_python()

    def start(api, stack):
        argv = "-m", "kopf", "run", "--standalone", "--quiet", "-n", "default", _HERE / "kopf_operator.py"
        return stack.enter_context(running(api.folder / "kopf.log", python, *argv, TUNED=str(tuned).lower()))

    return start


def _bare(api, stack):
    argv = sys.executable, "-m", "benchmarks.scale.bare_operator"
    return stack.enter_context(running(api.folder / "bare.log", *argv))


def _masters(api, stack):
    return Replicas(api, stack).start("masters")


async def _create(store, numbers):
    spec = settings(OLD) | {"operatorVersion": __version__}
    for number in numbers:
        metadata = {"name": f"s{number}", "labels": names.MANAGED_BY, "finalizers": [names.FINALIZER]}
        await store.create({"metadata": metadata, "spec": spec})


async def _cost(name, start, count):
    """CPU seconds and peak MiB, from the start of the process. Each contestant has a new API server."""
    async with api_server() as api, Supervisor() as services:
        await install(api.cluster.kube)
        store, numbers = await api.cluster.store(services, SUBDOMAIN), iter(range(count))
        await asyncio.gather(*(_create(store, numbers) for _ in range(_CREATORS)))
        before = await api.writes()
        with contextlib.ExitStack() as stack:
            child = start(api, stack)

            def observed():
                child.require_running()
                return all(each.status.observed_generation == 1 for each in store.all())

            seconds = await until(observed, f"{name} to write every status", 30 + count / 10, every_s=0.1)
            cpu_s, peak_mib = child.cpu_s(), child.peak_mib()
        writes = await api.writes() - before
        del writes["leases"]
    each = writes.total() / count
    print(f"  {name}: {cpu_s:.1f} s of CPU, {peak_mib:.0f} MiB, {each:.1f} writes each, in {seconds:.0f} s")
    sys.stdout.flush()
    return cpu_s, peak_mib


async def compare(count):
    print(f"{count:,} objects to a first status:", flush=True)
    peers = {"kopf": _kopf(tuned=False), "kopf, tuned": _kopf(tuned=True)}
    ours = {"Underway's libraries": _bare, "the masters": _masters}
    costs = {name: await _cost(name, start, count) for name, start in (ours | peers).items()}
    for own in ours:
        for peer in peers:
            cpu, memory = (mine / theirs for mine, theirs in zip(costs[own], costs[peer], strict=True))
            text = f"{own} against {peer}: {cpu:.2f} of the CPU, {memory:.2f} of the memory"
            say(text)
