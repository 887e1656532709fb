"""What the masters may ask of a cluster's bindings."""

from typing import Protocol

from underway.clusters.link import SetBindable


class Bindings(Protocol):
    async def set_bindable(self, grant: SetBindable) -> None:
        """It holds at once. `Unavailable` names a Binding from another namespace that is still bound."""

    def bindable(self, subdomain: str) -> bool: ...

    async def withdraw_all(self) -> None:
        """For an agent that is terminating. `Unavailable` names a Binding that is still bound."""
