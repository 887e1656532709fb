"""The agent has rights in an application's namespace only by a RoleBinding, which it makes there itself.

The chart's admission policy says in which namespaces it may do so. The chart cannot make the RoleBindings,
since a namespace may be created after the install, and a withdrawal needs the rights after the values have
dropped the namespace.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable

from underway.api import names
from underway.core import Refused, Supervisor
from underway.core.kube import (
    ACCESS_REVIEW,
    NAMESPACE,
    ROLE_BINDING,
    Forbidden,
    KubeModule,
    Manifest,
    full_name,
)


class NamespaceRights:
    def __init__(self, cluster: KubeModule, owner: Supervisor) -> None:
        self._cluster = cluster
        self._name = names.binding_rights(cluster.kube.namespace)
        self._agent = {"kind": "ServiceAccount", "name": names.AGENT, "namespace": cluster.kube.namespace}
        # The agent may list RoleBindings only by this name.
        self._by_name = {".metadata.name": self._name}
        self._held = cluster.late_store_everywhere(owner, ROLE_BINDING, self._by_name)
        self._changing = asyncio.Lock()

    async def changes(self) -> AsyncIterator[str]:
        """Yield each namespace in which the RoleBinding is found, is changed or has gone."""
        async for name in self._held.changes():
            yield name.partition("/")[0]

    async def known(self) -> None:
        """Wait until the RoleBindings can be listed. In an upgrade, that is when Helm has given the right."""
        await self._held.filled.wait()

    async def take(self, namespace: str) -> None:
        """Make sure of the RoleBinding. The API server may take a moment more to honour a new one."""
        try:
            async with self._changing:
                present = self._held.get(full_name(namespace, self._name))
                if present is None or present.subjects != (self._agent,):
                    await self._held.apply(self._role_binding(namespace))
        except Refused:
            # In an upgrade, the agent at first has only the last release's rights, in every namespace.
            if not await self._may_write_secrets(namespace):
                raise

    async def give_up(self, namespace: str, needed: Callable[[], bool]) -> None:
        """Delete the RoleBinding, unless it is `needed` at a moment when nobody can be taking it."""
        async with self._changing:
            if (present := self._held.get(full_name(namespace, self._name))) and not needed():
                await self._held.delete(present)

    async def give_up_all(self) -> None:
        # An agent that may not list them could not make any.
        with contextlib.suppress(Forbidden):
            async with self._changing:
                for each in await self._cluster.everywhere.list(ROLE_BINDING, self._by_name):
                    await self._held.delete(each)

    async def going(self, namespace: str) -> bool:
        """Return whether the namespace is being deleted, and so loses its RoleBinding with all else."""
        with contextlib.suppress(Forbidden):
            found = await self._cluster.kube.get(NAMESPACE, namespace)
            return found is None or found.deleting
        return False

    async def _may_write_secrets(self, namespace: str) -> bool:
        asked = {"resourceAttributes": {"resource": "secrets", "verb": "patch", "namespace": namespace}}
        review = await self._cluster.kube.create(ACCESS_REVIEW, {"metadata": {}, "spec": asked})
        return review.status.allowed

    def _role_binding(self, namespace: str) -> Manifest:
        return {
            "metadata": {"name": self._name, "namespace": namespace, "labels": names.MANAGED_BY},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": self._name},
            "subjects": [self._agent],
        }
