"""This module keeps a NetworkPolicy for each engine, which says who may connect to its pods.

The policies are kept apart from an engine's other children, so that no engine ever waits for one.
"""

import asyncio
import contextlib
from collections.abc import Callable, Sequence

from underway.agent.engine.impl.children import components
from underway.agent.engine.impl.labels import PART_OF_LABEL, engine_labels
from underway.api import ENGINE, Engine, Unparsed, names
from underway.core import Clock, Refused, Unavailable, WorkQueue
from underway.core.kube import Forbidden, LateStore, Manifest, NotFound, Store, provided, unhurried

_PREFIX = "underway-"
_PATIENCE_S = 60.0
"""In an upgrade, the agent starts before Helm gives it its new rights."""


def policy(engine: Engine, others: Sequence[Manifest]) -> Manifest:
    """Return the policy of all the engine's pods. It lets in Underway's own, and `others`, on any port."""
    ours = (
        # A router's pod also has the gateway, by which other clusters come in.
        {names.COMPONENT_LABEL: "router"},
        {names.COMPONENT_LABEL: "agent"},
        # These are the sub-domain's engines, their companions, and its Jobs.
        names.subdomain_labels(engine.spec.subdomain),
    )
    return {
        "metadata": {
            "name": _PREFIX + engine.name,
            "labels": engine_labels(engine),
            "ownerReferences": [ENGINE.reference(engine) | {"controller": True}],
        },
        "spec": {
            "podSelector": {
                "matchLabels": {PART_OF_LABEL if components(engine) else names.ENGINE_LABEL: engine.name}
            },
            "policyTypes": ["Ingress"],
            "ingress": [{"from": [*({"podSelector": {"matchLabels": each}} for each in ours), *others]}],
        },
    }


def in_force(present: Unparsed, wanted: Manifest) -> bool:
    return present.spec == _as_stored(wanted["spec"])


def already_admitted(present: Unparsed | None, peers: Sequence[Manifest]) -> list[Manifest]:
    """Return those of `peers` that the present policy has, and that the API server is thus known to take."""
    rules = present.spec.get("ingress", ()) if present else ()
    admitted = [peer for rule in rules for peer in rule.get("from", ())]
    return [each for each in peers if _as_stored(each) in admitted]


def _as_stored(value: object) -> object:
    """Leave out what the API server leaves out. An empty selector stays, since it selects everything."""
    if isinstance(value, dict):
        return {
            key: _as_stored(each)
            for key, each in value.items()
            if each not in (None, []) and (key, each) != ("matchLabels", {})
        }
    return [_as_stored(each) for each in value] if isinstance(value, list) else value


class NetworkPolicies:
    def __init__(
        self,
        engines: Store[Engine],
        policies: LateStore[Unparsed],
        clock: Clock,
        on_news: Callable[[str], None],
    ) -> None:
        """`on_news` is told the name of an engine whose ailments have changed."""
        self._engines = engines
        self._policies = policies
        self._clock = clock
        self._on_news = on_news
        self._unlisted = False
        self._failing_since: dict[str, float] = {}
        self._ailments: dict[str, str] = {}

    def ailments(self, engine: str) -> tuple[str, ...]:
        if self._unlisted:
            return ("its NetworkPolicy is not kept, since the agent cannot list those; its log says why",)
        return (self._ailments[engine],) if engine in self._ailments else ()

    async def run(self) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._policies.filled.wait(), _PATIENCE_S)
        if not self._policies.filled.is_set():
            self._say_unlisted(True)
            await self._policies.filled.wait()
            self._say_unlisted(False)
        changed = (name.removeprefix(_PREFIX) async for name in self._policies.changes())
        with unhurried():
            queue = WorkQueue("network-policies", self._reconcile, workers=1)
            await queue.run(self._engines.changes(), changed)

    def _say_unlisted(self, unlisted: bool) -> None:
        self._unlisted = unlisted
        for engine in self._engines.all():
            self._on_news(engine.name)

    async def _reconcile(self, name: str) -> None:
        try:
            if engine := self._engines.get(name):
                await self._keep(engine)
        except (Unavailable, Refused) as error:
            since = self._failing_since.setdefault(name, self._clock.now())
            if _invalid(error):
                self._say(name, f"its allowFrom is refused, so no new entry counts: {_cause(error)}")
            elif self._clock.now() - since >= _PATIENCE_S:
                self._say(name, f"its NetworkPolicy cannot be written: {_cause(error)}")
            raise
        self._failing_since.pop(name, None)
        if self._ailments.pop(name, None):
            self._on_news(name)

    def _say(self, name: str, ailment: str) -> None:
        if self._ailments.get(name) != ailment:
            self._ailments[name] = ailment
            self._on_news(name)

    async def _keep(self, engine: Engine) -> None:
        asked = engine.spec.allow_from
        try:
            await self._write(policy(engine, asked))
        except (Unavailable, Refused):
            # One bad entry must neither leave the engine open, nor shut out the entries that were in force.
            if asked:
                present = self._policies.get(_PREFIX + engine.name)
                await self._write(policy(engine, already_admitted(present, asked)))
            raise

    async def _write(self, wanted: Manifest) -> None:
        about = wanted["metadata"]
        present = self._policies.get(about["name"])
        if present is None:
            await self._policies.apply(wanted)
        elif not in_force(present, wanted):
            # The spec is replaced whole, since an apply would leave what someone else has added.
            change = [
                provided("/metadata/uid", present.metadata.uid),
                {"op": "add", "path": "/metadata/ownerReferences", "value": about["ownerReferences"]},
                {"op": "replace", "path": "/spec", "value": wanted["spec"]},
            ]
            await self._policies.patch(present.name, change)


def _cause(error: Exception) -> str:
    """Leave out the whole object, which the API server quotes before it names a patch's fault."""
    return str(error).rpartition('}": ')[2][:500]


def _invalid(error: Exception) -> bool:
    return isinstance(error, Refused) and not isinstance(error, Forbidden | NotFound)
