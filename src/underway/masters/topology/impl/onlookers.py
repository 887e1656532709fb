"""This module keeps the read-only token in a Secret of its own, which is all that onlookers may read."""

from underway.api import TOPOLOGY, Topology, names
from underway.core import WorkQueue
from underway.core.kube import Secret, Store
from underway.core.web import for_onlookers


async def keep_onlookers_token(
    role: str, secrets: Store[Secret], topologies: Store[Topology], name: str
) -> None:
    async def reconcile(changed: str) -> None:
        tokens, kept, topology = secrets.get(names.TOKENS), secrets.get(names.ONLOOKER), topologies.get(name)
        if (
            changed not in (names.TOKENS, names.ONLOOKER, name)
            or not (tokens and topology)
            or topology.deleting
        ):
            return
        data = {"api": for_onlookers(tokens.text().get("api", "")).encode()}
        if kept is None or kept.data.get("api") != data["api"]:
            # It can always be made again, so it need not survive an uninstall.
            owners = [TOPOLOGY.reference(topology)]
            metadata = {"name": names.ONLOOKER, "labels": names.MANAGED_BY, "ownerReferences": owners}
            await secrets.apply({"metadata": metadata, "data": data})

    await WorkQueue(role, reconcile, workers=1).run(secrets.changes(), topologies.changes())
