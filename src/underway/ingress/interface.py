"""The HAProxy of one ingress pod."""

from collections.abc import Mapping, Set
from typing import Protocol

from underway.ingress.routes import Change
from underway.ingress.templates import Template


class Proxy(Protocol):
    @property
    def serving(self) -> bool:
        """Whether HAProxy is up with a valid configuration."""

    @property
    def trouble(self) -> str | None:
        """Why the latest template or routing is not in force, if it has failed."""

    @property
    def left_out(self) -> Mapping[str, str]:
        """The routes that HAProxy cannot take, by key, and why. Each is tried again when it changes."""

    @property
    def pending(self) -> Set[str]:
        """The routes whose latest change is not in force yet, by key."""

    @property
    def last_good_template(self) -> Template | None:
        """The user's, if it was the last to work. It outlasts a restart of the container."""

    def apply(self, change: Change) -> None:
        """Changes that wait are merged. The first one is the whole routing, and starts HAProxy."""

    def use_template(self, template: Template | None) -> None:
        """None means our own. Until one has worked, the last that did goes on rendering."""

    async def settled(self) -> None:
        """Return once all that was given before is in force, or has failed and is `trouble`."""

    async def drain(self) -> None:
        """Ask clients to leave, and return once they have, or after 30 s. Changes go on meanwhile."""

    async def run(self) -> None:
        """Keep HAProxy running and right. When cancelled, stop it."""
