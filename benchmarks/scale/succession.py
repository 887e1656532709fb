"""Failovers that fall just after a change of agent, while the new one has yet to reach most engines."""

import asyncio
import random
import time

from benchmarks.scale import measures
from benchmarks.scale.processes import until

CHANGES = 3
_FAULTS_AT_S = None, 0, 1, 2, 4, 8, 12, 16, 24
"""These count from the new agent's winning its Lease. The first fault comes while no agent leads."""


async def _fail_over(rig, subdomain, stays_down, delay_s, won):
    """Seconds from the fault or the win, whichever is later, until clients reach the other engine."""
    if delay_s is not None:
        await asyncio.sleep(await won + delay_s - time.monotonic())
    active = rig.engines[rig.subdomains.get(subdomain).status.record.active.engine]
    router, address, struck_at = rig.router, rig.router.addresses[subdomain], time.monotonic()
    active.kill()
    if not stays_down:
        await active.start()
    await until(
        lambda: router.addresses[subdomain] not in (None, address) and active.peer.writable,
        f"{subdomain} to fail over",
        120,
    )
    taken_s = router.changed_at[subdomain] - max(struck_at, await won)
    if stays_down:
        await active.start()
    return taken_s


async def failover_with_new_agent(rig, subdomains):
    """Each fault hits another sub-domain, picked at random. Every other active stays down until replaced."""
    taken_s = []
    for change in range(CHANGES):
        won = asyncio.ensure_future(measures.won_at(await measures.replace_leader(rig, "agent")))
        faults = zip(random.sample(subdomains, len(subdomains)), _FAULTS_AT_S, strict=False)
        round_s = await asyncio.gather(
            *(
                _fail_over(rig, subdomain, (change + number) % 2, delay_s, won)
                for number, (subdomain, delay_s) in enumerate(faults)
            )
        )
        print(f"    {', '.join(f'{each:.1f}' for each in round_s)} s, in the order of the faults", flush=True)
        taken_s += round_s
        await measures.all_told(rig, subdomains, await won)
        await measures.all_ready(rig, subdomains, measures.OLD)
    measures.say(f"failover just after a change of agent: at worst {max(taken_s):.1f} s, of {len(taken_s)}")
