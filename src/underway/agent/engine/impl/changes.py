"""This module performs the calls that change an Engine or its children.

Calls to the engine's process go through `control`.
"""

import msgspec

from underway.agent.engine.impl import children
from underway.agent.engine.impl.dependencies import LAYOUT_ANNOTATION, Dependencies, dropping
from underway.agent.engine.impl.placement import CONSTRAINTS_ANNOTATION
from underway.agent.engine.impl.role_set import Roles
from underway.agent.engine.impl.tasks import set_data_aside
from underway.api import ENGINE, Engine, Forced, names
from underway.clusters.link.messages import (
    DropEngine,
    PutEngine,
    SetAside,
    SetBudget,
    SetConstraints,
    SetLayout,
)
from underway.core import Refused, Unavailable
from underway.core.kube import UNTRACKED, spec_change

Change = PutEngine | SetLayout | SetConstraints | DropEngine | SetBudget | SetAside

_AGENT = "topology-agent"


async def make_change(call: Change, roles: Roles | None, deps: Dependencies) -> None:
    engine = deps.engines.get(call.engine)
    if engine and call.revision < engine.status.revision:
        raise Refused(f"{call.engine} has seen revision {engine.status.revision}, so the call is late")
    pod = deps.pods.get(children.pod_name(call.engine))
    if isinstance(call, PutEngine):
        await _put(call, engine, deps)
    elif isinstance(call, DropEngine):
        await _drop(call, engine, deps)
    elif engine and isinstance(call, SetLayout):
        await deps.engines.patch(engine.name, {"metadata": {"annotations": {LAYOUT_ANNOTATION: call.layout}}})
    elif engine and isinstance(call, SetConstraints):
        said = msgspec.json.encode(call.constraints).decode()
        await deps.engines.patch(engine.name, {"metadata": {"annotations": {CONSTRAINTS_ANNOTATION: said}}})
    elif engine and isinstance(call, SetBudget):
        await deps.budgets.apply(children.budget(engine, call.evictable))
    elif engine and children.components(engine) and roles:
        await roles.control.set_aside()
    elif engine and pod:
        await set_data_aside(deps, engine, pod)
    else:
        raise Unavailable(f"{call.engine} has no pod")


async def store_forced(engine: str, forced: Forced, deps: Dependencies) -> None:
    change = {"status": {"forced": forced, "revision": forced.revision}}
    stored = await deps.engines.patch_status(engine, change)
    message = f"a person has made it active in epoch {forced.epoch}, without the hub"
    deps.events.warning(_AGENT, ENGINE, stored, "Forced", message)


async def _put(call: PutEngine, engine: Engine | None, deps: Dependencies) -> None:
    engines, events = deps.engines, deps.events
    if engine is None:
        labels = names.subdomain_labels(call.spec.subdomain)
        metadata = {
            "name": call.engine,
            "labels": labels,
            "annotations": {LAYOUT_ANNOTATION: call.layout},
            "finalizers": [names.FINALIZER],
        }
        engine = await engines.create({"metadata": metadata, "spec": call.spec})
        await engines.patch(call.engine, UNTRACKED)
        events.normal(_AGENT, ENGINE, engine, "Created", "created it")
    elif engine.spec != call.spec:
        await engines.patch(call.engine, spec_change(engine, call.spec))
        events.normal(_AGENT, ENGINE, engine, "Updated", "gave it a new spec")


async def _drop(call: DropEngine, engine: Engine | None, deps: Dependencies) -> None:
    if engine:
        await deps.engines.delete(engine)
        await deps.engines.patch(engine.name, dropping(call.with_volume))
