"""This module restores deleted Secrets from memory."""

import logging
from collections.abc import Collection

from underway.core import WorkQueue
from underway.core.kube.builtin import SECRET, Secret
from underway.core.kube.interface import Kube, Store


async def restore_secrets(role: str, kube: Kube, store: Store[Secret], names: Collection[str]) -> None:
    """Restore each of these Secrets whenever it is deleted.

    Running pods keep what they have mounted, so the loss would show only at their next start.
    """
    last: dict[str, Secret] = {}

    async def reconcile(name: str) -> None:
        if name in names and (found := store.get(name)):
            last[name] = found
        elif name in last and await kube.get(SECRET, name) is None:
            metadata = {"name": name, "labels": last[name].metadata.labels}
            await store.create({"metadata": metadata, "data": last[name].data})
            logging.getLogger(role).warning("Secret %s was deleted, and is restored", name)

    await WorkQueue(role, reconcile, workers=1).run(store.changes())
