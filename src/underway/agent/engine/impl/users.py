"""This module decides which user a stock engine runs as. Its files belong to that user."""

from collections.abc import Mapping

from underway.api import GROUP, Engine, Object, names
from underway.core.kube import Pod

USER_ANNOTATION = f"{GROUP}/user"
"""This annotation on a volume claim holds the id of the user whose files are on it."""


def user_of_new_volume(engine: Engine, own_ids: Mapping[str, int], of_image: int) -> int:
    """Follow the operators' user, if they have one of their own: the cluster may allow no other."""
    return _asked_for(engine) or own_ids.get("runAsUser", of_image)


def user_of_unmarked_volume(engine: Engine, pod: Pod | None, of_image: int) -> int:
    """Return the user of a volume that an earlier version has made."""
    running = pod.ids_of(names.ENGINE_CONTAINER).get("runAsUser") if pod else None
    return running or _asked_for(engine) or of_image


def marked_user(claim: Object | None) -> int | None:
    said = claim.metadata.annotations.get(USER_ANNOTATION, "") if claim else ""
    return int(said) if said.isdecimal() else None


def ids_for(engine: Engine, of_volume: int, own_ids: Mapping[str, int]) -> dict[str, int]:
    """Return the pod's user and groups. The groups follow the user, unless others are assigned."""
    user = _asked_for(engine) or of_volume
    return dict.fromkeys(names.ID_FIELDS, user) | dict(own_ids if own_ids.get("runAsUser") == user else {})


def _asked_for(engine: Engine) -> int | None:
    return (engine.spec.pod.security_context or {}).get("runAsUser")
