"""What the masters may ask of a cluster's bindings."""

from typing import Protocol

from underway.link import SetBindable


class Bindings(Protocol):
    async def set_bindable(self, grant: SetBindable) -> None:
        """It holds at once. `Unavailable` names a Binding from another namespace that is still bound."""
