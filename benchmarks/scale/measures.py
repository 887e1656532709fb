"""What is measured on one rig, in turn. Each figure is printed as soon as it is known."""

import asyncio
import json
import signal
import statistics
import time
from collections import Counter
from datetime import datetime

from benchmarks.scale.copies import copy
from benchmarks.scale.processes import until
from benchmarks.scale.replica import GAP_S
from benchmarks.stage import spread
from underway.api import names

OLD, NEW = "light:1", "light:2"

_REST_S = 15
_QUIET_S = 2
_SLOWEST_WRITE_S = 11
_PROGRESS_S = 30
_FAILOVERS = 5


def say(text):
    print(f"  {text}", flush=True)


def _each(figures, form):
    return ", ".join(f"{name} {form.format(figure)}" for name, figure in figures.items())


def _since(before, after):
    return {name: after[name] - before[name] for name in before}


async def all_ready(rig, subdomains, image):
    """It says how far it has got, since a large rig takes minutes."""
    began = time.monotonic()
    while True:
        try:
            await until(lambda: rig.ready(image) >= set(subdomains), "them", _PROGRESS_S, every_s=0.25)
            return
        except TimeoutError:
            taken = time.monotonic() - began
            waits = Counter(
                each.status.waiting.reason for each in rig.subdomains.all() if each.status.waiting
            )
            state = f"{len(rig.ready(image))} are ready after {taken:.0f} s; waits: {dict(waits)}"
            if taken > 60 + 2 * len(subdomains):
                raise TimeoutError(state) from None
            print(f"    {state}", flush=True)


async def _quiet(rig, for_s=_QUIET_S):
    """Until the Events that are left over have been sent. If the writes never end, `at_rest` will tell."""
    writes = None
    for _ in range(25):
        before, writes = writes, await _writes(rig)
        if writes == before:
            return
        await asyncio.sleep(for_s)


async def _writes(rig):
    writes = await rig.api.writes()
    del writes["leases"]
    return writes


async def fill(rig, subdomains):
    """In place of `start`. Only the first is launched."""
    model, *others = subdomains
    rig.start()
    await rig.apply({model: OLD})
    await all_ready(rig, [model], OLD)
    await _quiet(rig)
    await rig.stop()
    began = time.monotonic()
    await copy(rig, model, others)
    await rig.apply(dict.fromkeys(subdomains, OLD))
    print(f"  copied in {time.monotonic() - began:.0f} s", flush=True)
    rig.router.told_at.clear()
    rig.start()
    await until(lambda: rig.router.told_at.keys() >= set(subdomains), "every route", 120)
    await all_ready(rig, subdomains, OLD)


async def start(rig, subdomains):
    rig.start()
    await until(lambda: "is connected" in rig.leaders["masters"].log.read_text(), "the agent", 60)

    def used():
        return rig.cpu_s() | {"API server and etcd": rig.api.cpu_s(), "stand-ins": time.process_time()}

    writes, cpu_s, began = await _writes(rig), used(), time.monotonic()
    await rig.apply(dict.fromkeys(subdomains, OLD))
    await all_ready(rig, subdomains, OLD)
    seconds, cpu_s, writes = time.monotonic() - began, _since(cpu_s, used()), await _writes(rig) - writes
    print(f"  all ready after {seconds:.1f} s and {writes.total():,} writes: {dict(writes.most_common(6))}")
    print(f"  CPU until then: {_each(cpu_s, '{:.1f} s')}", flush=True)
    return seconds


async def at_rest(rig):
    """Returns the agent's share of a core."""
    await _quiet(rig, _SLOWEST_WRITE_S)

    def probes():
        return sum(engine.probes for engine in rig.engines.values())

    writes = await _writes(rig)
    cpu_s, probed, began = rig.cpu_s(), probes(), time.monotonic()
    await asyncio.sleep(_REST_S)
    seconds, cpu_s, probed = time.monotonic() - began, _since(cpu_s, rig.cpu_s()), probes() - probed
    writes, engines = await _writes(rig) - writes, len(rig.engines)
    cores = {role: used / seconds for role, used in cpu_s.items()}
    rate = probed / seconds / engines
    print(f"  the agent at rest: {cores['agent']:.2f} of a core; {rate:.1f} probes a second of each engine")
    say(f"writes but Leases in {_REST_S} s at rest: {dict(writes) or 0}")
    say(f"the masters at rest: {cores['masters']:.2f} of a core")
    return cores["agent"]


async def probes_aside(rig, with_probes):
    """The masters end first, since they would take the gap for a silence."""
    agent = rig.leaders["agent"]
    rig.leaders["masters"].end()
    agent.send(signal.SIGUSR1)
    # The longest interval passes before the last engine meets the gap.
    await asyncio.sleep(2)
    cpu_s, began = agent.cpu_s(), time.monotonic()
    await asyncio.sleep(GAP_S - 2)
    cores = (agent.cpu_s() - cpu_s) / (time.monotonic() - began)
    each_ms = 1000 * (with_probes - cores) / len(rig.engines)
    print(f"  probes and their reports cost the agent {each_ms:.2f} ms a second for each engine")
    say(f"the agent at rest, probes aside: {cores:.2f} of a core")


async def _fail_over(rig, subdomain):
    """Milliseconds from the crash of the active, which is back at once, until clients reach the other."""

    def protected():
        found = rig.subdomains.get(subdomain)
        return all(found.status.holds(each, found.metadata.generation) for each in ("Ready", "Protected"))

    await until(protected, f"{subdomain} to be ready", 120)
    active = rig.engines[rig.subdomains.get(subdomain).status.record.active.engine]
    router, address, began = rig.router, rig.router.addresses[subdomain], time.monotonic()
    active.kill()
    await active.start()
    await until(
        lambda: router.addresses[subdomain] not in (None, address) and active.peer.writable,
        f"{subdomain} to fail over",
        120,
    )
    return 1000 * (router.changed_at[subdomain] - began)


async def failover(rig, subdomains):
    """Each is of another sub-domain, which the rollout leaves out. It is not waited for to the end."""
    struck, others = subdomains[-_FAILOVERS:], subdomains[:-_FAILOVERS]
    calm = []
    for subdomain in struck:
        calm.append(await _fail_over(rig, subdomain))
        await _quiet(rig)
    print(f"  failover at rest: {spread(calm)}", flush=True)
    revisions, began = _revisions(rig, others), time.monotonic()
    await rig.apply(dict.fromkeys(others, NEW) | dict.fromkeys(struck, OLD))
    busy = []
    for number, subdomain in enumerate(struck):
        # Each step of a rollout changes a record. They are counted, so that it is sure to be under way.
        due = revisions + (1 + number) * min(len(others), 100) * 2
        await until(lambda due=due: _revisions(rig, others) >= due, "the rollout", 120, 0.25)
        busy.append(await _fail_over(rig, subdomain))
        print(f"    {busy[-1]:,.0f} ms, {time.monotonic() - began:.0f} s into the rollout", flush=True)
    ratio = statistics.median(busy) / statistics.median(calm)
    say(f"failover while the others roll out: {spread(busy)}, {ratio:.1f} times")


def _revisions(rig, subdomains):
    return sum(rig.subdomains.get(name).status.record.revision for name in subdomains)


def undisturbed(rig):
    """No fault has been caused yet, so a record that shows one has been misled by a slow operator."""
    records = [each.status.record for each in rig.subdomains.all()]
    moved = sum(each.epoch > 1 or each.partner is None for each in records)
    say(f"sub-domains that have failed over or run alone for no reason: {moved}")
    return not moved


def memory(rig):
    peaks = rig.peak_mib()
    say(f"peak so far: {_each(peaks, '{:.0f} MiB')}")


async def new_leader(rig, role, subdomains):
    """It works once it has given every sub-domain's route anew, which takes a fresh probe of each active."""
    began = await won_at(await replace_leader(rig, role))
    await all_told(rig, subdomains, began)
    first, *_, last = sorted(rig.router.told_at[name] - began for name in subdomains)
    say(f"new {role} leader: its first sub-domain after {first:.1f} s, its last after {last:.1f} s")
    await all_ready(rig, subdomains, OLD)


async def replace_leader(rig, role):
    """Kills the leader once a second replica has started and come to rest, and returns that replica."""
    old, new = rig.leaders[role], rig.replicas.start(role)
    await _listening(rig.replicas.host_of(new))
    await _quiet(rig)
    await _resting(new)
    old.end()
    rig.leaders[role] = new
    if role == "masters":
        rig.replicas.lead_to(new)
    return new


async def won_at(replica):
    await until(lambda: '"message": "leading"' in replica.log.read_text(), "the Lease", 60)
    line = next(each for each in replica.log.read_text().splitlines() if '"message": "leading"' in each)
    return time.monotonic() - (time.time() - datetime.fromisoformat(json.loads(line)["time"]).timestamp())


async def all_told(rig, subdomains, since):
    await until(lambda: min(rig.router.told_at[name] for name in subdomains) > since, "every route", 120)


async def _resting(replica):
    for _ in range(30):
        used_s = replica.cpu_s()
        await asyncio.sleep(_QUIET_S)
        if replica.cpu_s() - used_s < _QUIET_S / 20:
            return


async def _listening(host):
    async with asyncio.timeout(60):
        while True:
            try:
                (await asyncio.open_connection(host, names.HTTP_PORT))[1].close()
                return
            except OSError:
                await asyncio.sleep(0.1)
