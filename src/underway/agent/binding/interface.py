"""This module defines what the masters may ask of a cluster's Bindings."""

from typing import Protocol

from underway.clusters.link import SetBindable


class Bindings(Protocol):
    async def set_bindable(self, grant: SetBindable) -> None:
        """Set the namespaces that may bind to a sub-domain, with immediate effect.

        Raise `Unavailable`, naming the Binding, while one from any other namespace is still bound.
        """

    def bindable(self, subdomain: str) -> bool: ...

    async def withdraw_all(self) -> None:
        """Withdraw every Binding, because the agent is terminating.

        Raise `Unavailable`, naming the Binding, while one is still bound.
        """
