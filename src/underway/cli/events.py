"""This module reads the Events of a namespace, whichever of Kubernetes' two forms they have."""

from typing import Any

from underway.core.kube import EVENT, Kube, Manifest

_READ = 10_000


async def read_events(kube: Kube) -> list[dict[str, Any]]:
    """Return the namespace's Events, the oldest first."""
    return [
        {
            "at": _time(each),
            "type": each.get("type", "Normal"),
            "kind": each["involvedObject"].get("kind", ""),
            "object": each["involvedObject"].get("name", ""),
            "reason": each.get("reason", ""),
            "message": each.get("message", ""),
        }
        for each in sorted(await kube.manifests(EVENT, {}, _READ), key=_order)
    ]


def _time(event: Manifest) -> str:
    return str(event.get("lastTimestamp") or event.get("eventTime") or event["metadata"]["creationTimestamp"])


def _order(event: Manifest) -> tuple[str, str]:
    """Return an Event's sort key. `eventTime` breaks ties, since only it has fractions of a second."""
    return _time(event), event.get("eventTime") or ""
