"""From a template and a routing to a configuration that HAProxy accepts, less the routes that it refuses."""

from collections.abc import Collection, Mapping

from msgspec import Struct, structs

from underway.core import Refused
from underway.ingress.impl.haproxy.backends import spare_routes, stand_in
from underway.ingress.impl.haproxy.files import Files, WorkingDir, with_deletable_certificates
from underway.routes import AdmittedRoute, Routing
from underway.templates import Setting, Template, TemplateError, own_template, render

Routes = Mapping[str, AdmittedRoute]


class Build(Struct, frozen=True, kw_only=True):
    template: Template | None
    revision: int
    routing: Routing
    """What was rendered, with the spares."""
    files: Files
    socket_prefix: str
    defaults: int
    faults: dict[str, str]
    """The routes that were left out, and why."""


class Builder:
    """For one build."""

    def __init__(self, folder: WorkingDir, setting: Setting, template: Template | None, serial: int) -> None:
        self._folder = folder
        self._template = template
        self._prefix = "" if template else f"{serial}-"
        self._setting = structs.replace(setting, env={**setting.env, "UNDERWAY_SOCKET_PREFIX": self._prefix})

    async def build(
        self, routing: Routing, revision: int, *, spares: int, recent: Collection[str], most_faults: int
    ) -> Build:
        """Raises Refused if the template is at fault, or more routes than `most_faults`."""
        defaults = self._folder.defaults()
        routes = dict(routing.routes)
        faults: dict[str, str] = {}
        while True:
            whole = Routing(routes | ({} if self._template else spare_routes(spares)), routing.endpoints)
            try:
                files = await self._checked(whole)
                break
            except Refused as error:
                found = (
                    await self._blame(routing, routes, recent, error) if len(faults) < most_faults else None
                )
                if found is None:
                    raise
                key, reason = found
                first_time = key not in faults
                faults.setdefault(key, reason)
                if (other := stand_in(routes.pop(key))) and first_time:
                    routes[key] = other
        return Build(
            template=self._template,
            revision=revision,
            routing=whole,
            files=files,
            socket_prefix=self._prefix,
            defaults=defaults,
            faults=faults,
        )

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
        """Halve the suspects. Small renders are quick, and what has changed of late is looked at first."""

        async def failure(keys: list[str]) -> str | None:
            some = {key: routes[key] for key in keys}
            services = {service for route in some.values() for service in route.weights}
            try:
                await self._checked(
                    Routing(some, {each: routing.endpoints.get(each, ()) for each in services})
                )
            except Refused as refusal:
                return str(refusal)
            return None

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
