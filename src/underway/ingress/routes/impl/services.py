"""This module tracks the endpoints of the services that served routes name."""

from collections.abc import Collection, Iterable

from underway.core.kube import EndpointSlice, full_name
from underway.ingress.routes.impl.endpoints import endpoints_of
from underway.ingress.routes.impl.index import Index
from underway.ingress.routes.impl.names import is_label
from underway.ingress.routes.model import Endpoint


class Services:
    """The slices of services that no served route names are kept, but not looked into."""

    def __init__(self) -> None:
        self.endpoints: dict[str, tuple[Endpoint, ...]] = {}
        self._slices: dict[str, EndpointSlice] = {}
        self._slice_names: Index[str] = Index()
        self._routes: Index[str] = Index()
        self._stale: set[str] = set()

    def put_slice(self, name: str, new: EndpointSlice | None) -> None:
        if old := self._slices.pop(name, None):
            self._slice_names.remove(_service(old), name)
        if new and is_label(new.service):
            self._slices[name] = new
            self._slice_names.add(_service(new), name)
        self._stale.update(key for each in (old, new) if each and (key := _service(each)) in self.endpoints)

    def repoint(self, route: str, old: Iterable[str], new: Iterable[str]) -> None:
        for key in old:
            self._routes.remove(key, route)
        for key in new:
            self._routes.add(key, route)
        self._stale.update(key for key in (*old, *new) if (key in self._routes) != (key in self.endpoints))

    def routes_of(self, key: str) -> Collection[str]:
        return self._routes[key]

    def refresh(self) -> dict[str, tuple[Endpoint, ...] | None]:
        """Bring `endpoints` up to date, and return the earlier value of each entry that has changed."""
        earlier = {}
        stale, self._stale = self._stale, set()
        for key in sorted(stale):
            before = self.endpoints.pop(key, None)
            if key in self._routes:
                self.endpoints[key] = endpoints_of(self._slices[name] for name in self._slice_names[key])
            if self.endpoints.get(key) != before:
                earlier[key] = before
        return earlier


def _service(source: EndpointSlice) -> str:
    return full_name(source.metadata.namespace, source.service)
