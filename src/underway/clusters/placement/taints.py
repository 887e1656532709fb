"""This module matches tolerations against taints, which have kubectl's form `key=value:Effect`."""

from underway.api import Part


class Toleration(Part, frozen=True, kw_only=True):
    key: str | None = None
    operator: str | None = None
    value: str | None = None
    effect: str | None = None

    def tolerates(self, taint: str) -> bool:
        """Judge as the scheduler does. A taint that is offered by its key alone is left to the scheduler."""
        pair, _, effect = taint.partition(":")
        key, _, value = pair.partition("=")
        if self.key and self.key != key:
            return False
        if not effect:
            return True
        any_value = self.operator == "Exists"
        return (self.effect or effect) == effect and (any_value or (self.value or "") == value)
