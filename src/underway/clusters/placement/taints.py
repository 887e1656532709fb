"""Taints, in the form `key=value:Effect` that kubectl has, and the tolerations that let a pod past them."""

from underway.api import Part


class Toleration(Part, frozen=True, kw_only=True):
    key: str | None = None
    operator: str | None = None
    value: str | None = None
    effect: str | None = None

    def tolerates(self, taint: str) -> bool:
        """As the scheduler judges. Of a taint that is offered by its key alone, the scheduler has the say."""
        pair, _, effect = taint.partition(":")
        key, _, value = pair.partition("=")
        if self.key and self.key != key:
            return False
        if not effect:
            return True
        any_value = self.operator == "Exists"
        return (self.effect or effect) == effect and (any_value or (self.value or "") == value)
