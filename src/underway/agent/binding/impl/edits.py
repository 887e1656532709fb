"""This module follows the changes of objects, and ignores changes of their status."""

from collections.abc import AsyncIterator
from typing import TypeVar

from underway.api import Object
from underway.core.kube import Store

T = TypeVar("T", bound=Object)


async def edits(store: Store[T]) -> AsyncIterator[str]:
    """Yield the name of every object, and then of each one that is edited or deleted."""
    seen: dict[str, object] = {}
    async for name in store.changes():
        before, found = seen.pop(name, None), store.get(name)
        if found:
            about = found.metadata
            seen[name] = about.uid, about.generation, about.labels, about.finalizers, found.deleting
        if seen.get(name) != before:
            yield name
