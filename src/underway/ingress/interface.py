"""This module defines the interface to the HAProxy of one ingress pod."""

from collections.abc import Mapping, Set
from typing import Protocol

from underway.ingress.routes import Change
from underway.ingress.templates import Template


class Proxy(Protocol):
    @property
    def serving(self) -> bool:
        """Return whether HAProxy is up with a valid configuration."""

    @property
    def trouble(self) -> str | None:
        """Return why the latest template or routing is not in force, if it has failed."""

    @property
    def left_out(self) -> Mapping[str, str]:
        """Return why HAProxy cannot take each left-out route, by key. Each is tried again when it changes."""

    @property
    def pending(self) -> Set[str]:
        """Return the keys of the routes whose latest change is not in force yet."""

    @property
    def last_good_template(self) -> Template | None:
        """Return the user's template, if it was the last to work. It outlasts a restart of the container."""

    def apply(self, change: Change) -> None:
        """Queue the change, merged with any that wait. The first is the whole routing, and starts HAProxy."""

    def use_template(self, template: Template | None) -> None:
        """Ask for a template, or for our own with None. Until it works, the last that did stays in use."""

    async def settled(self) -> None:
        """Return once all that was given before is in force, or has failed and shows in `trouble`."""

    async def drain(self) -> None:
        """Ask clients to leave, and return once they have, or after 30 s. Changes go on meanwhile."""

    async def run(self) -> None:
        """Keep HAProxy running and in step with the routing. When cancelled, stop it."""
