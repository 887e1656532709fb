"""This module builds a configuration that HAProxy accepts, leaving out the routes that HAProxy refuses."""

from collections.abc import Callable, Collection, Mapping

from msgspec import Struct, structs

from underway.core import Refused
from underway.ingress.impl.haproxy.backends import spare_routes
from underway.ingress.impl.haproxy.files import Files, WorkingDir, with_deletable_certificates
from underway.ingress.routes import AdmittedRoute, Endpoints, Routing, server_weights, stand_in
from underway.ingress.templates import Template, TemplateError, own_template, render

_FAULTS_ON_TRUST = 8
_SAMPLES = 8

Routes = Mapping[str, AdmittedRoute]


class Fault(Struct, frozen=True):
    route: AdmittedRoute
    reason: str


class Build(Struct, frozen=True, kw_only=True):
    template: Template | None
    revision: int
    routing: Routing
    """This is the routing that was rendered, including the spares."""
    files: Files
    socket_prefix: str
    defaults: int
    faults: dict[str, Fault]
    """These routes were left out."""


class Builder:
    """A Builder serves for one build only."""

    def __init__(self, folder: WorkingDir, template: Template | None, serial: int) -> None:
        self._folder = folder
        self._template = template
        self._prefix = "" if template else f"{serial}-"
        env = {**folder.setting.env, "UNDERWAY_SOCKET_PREFIX": self._prefix}
        self._setting = structs.replace(folder.setting, env=env)

    async def build(
        self,
        routing: Routing,
        revision: int,
        faults: dict[str, Fault],
        *,
        spares: int,
        recent: Collection[str],
        most_faults: int,
        proven: bool,
    ) -> Build:
        """Render and check a configuration, leaving out the routes that are at fault.

        Raise Refused if the template is at fault, or after `most_faults` more routes. Each fault is added to
        `faults`, so that the next attempt goes on where this one has stopped.
        """
        defaults = self._folder.defaults()
        routes = dict(routing.routes)

        def leave_out(key: str, reason: str) -> None:
            if (other := stand_in(routes.pop(key))) and key not in faults:
                routes[key] = other
            faults.setdefault(key, Fault(routing.routes[key], reason))

        for key in list(faults):
            if (earlier := faults.pop(key)).route == routes.get(key):
                leave_out(key, earlier.reason)
        while True:
            if (
                not proven
                and faults
                and (len(faults) > _FAULTS_ON_TRUST or len(faults) == len(routing.routes))
            ):
                await self._prove(routing, faults, leave_out)
                proven = True
            whole = Routing(routes | ({} if self._template else spare_routes(spares)), routing.endpoints)
            try:
                files = await self._checked(whole)
                break
            except Refused as error:
                found = await self._blame(routing, routes, recent, error) if most_faults else None
                if found is None:
                    raise
                leave_out(*found)
                most_faults -= 1
        return Build(
            template=self._template,
            revision=revision,
            routing=whole,
            files=files,
            socket_prefix=self._prefix,
            defaults=defaults,
            faults=dict(faults),
        )

    async def failure(self, routes: Routes, endpoints: Endpoints) -> str | None:
        """Return why a configuration of these routes alone is refused, or None if it passes."""
        services = {service for route in routes.values() for service in route.weights}
        try:
            await self._checked(Routing(routes, {each: tuple(endpoints.get(each, ())) for each in services}))
        except Refused as refusal:
            return str(refusal)
        return None

    async def _prove(
        self, routing: Routing, faults: dict[str, Fault], leave_out: Callable[[str, str], None]
    ) -> None:
        """Raise Refused unless a route that has servers passes, since the template may be wrong for all."""
        first = next(iter(faults.values())).reason
        others = [
            key
            for key, route in routing.routes.items()
            if key not in faults and server_weights(route, routing.endpoints)
        ]
        for key in others[:: len(others) // _SAMPLES + 1]:
            if not (reason := await self.failure({key: routing.routes[key]}, routing.endpoints)):
                return
            leave_out(key, reason)
        if not others:
            # The cause may pass, and then none must stay blamed.
            faults.clear()
        raise Refused(first)

    async def _checked(self, routing: Routing) -> Files:
        template = self._template or own_template()
        files: Files = await render(template, routing, self._setting)
        if self._template is None:
            files = with_deletable_certificates(files)
        try:
            await self._folder.check(files)
        except Refused as error:
            raise Refused(f"{template.name}: {error}") from None
        return files

    async def _blame(
        self, routing: Routing, routes: Routes, recent: Collection[str], error: Refused
    ) -> tuple[str, str] | None:
        """Find a faulty route by bisection, since small renders are quick. Try recent changes first."""

        async def failure(keys: list[str]) -> str | None:
            return await self.failure({key: routes[key] for key in keys}, routing.endpoints)

        if not routes or await failure([]):
            return None
        suspects = [key for key in recent if key in routes]
        if not (0 < len(suspects) < len(routes) and await failure(suspects)):
            # Of two that clash, the later is blamed.
            suspects = [*sorted(routes.keys() - set(suspects)), *suspects]
        company: list[str] = []
        while len(suspects) > 1:
            first, second = suspects[: len(suspects) // 2], suspects[len(suspects) // 2 :]
            if await failure(company + first):
                suspects = first
            elif await failure(company + second):
                suspects = second
            elif isinstance(error, TemplateError):
                # The render has run out of time or memory, for which no one route is to blame.
                return None
            else:
                company, suspects = company + first, second
        reason = await failure(company + suspects)
        return (suspects[0], reason) if reason else None
