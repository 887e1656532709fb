"""Patches that several roles need."""

from underway.api import Object, Part, Status, names
from underway.core.kube.interface import Manifest

UNTRACKED: Manifest = {"metadata": {"managedFields": [{}]}}
"""Ends the API server's tracking of who owns which field, which is much of the cost of a write."""


def status_change(before: Status, after: Status) -> list[Manifest]:
    """A JSON patch of the fields that differ, so that the writers of other fields are left alone."""
    return [
        # The API server drops a field that is set to null.
        {"op": "add", "path": f"/status/{encoded}", "value": getattr(after, field)}
        # Not msgspec.structs.fields, which evaluates every annotation at each call.
        for field, encoded in zip(after.__struct_fields__, after.__struct_encode_fields__, strict=True)
        if getattr(before, field) != getattr(after, field)
    ]


def spec_change(before: Object, spec: Part) -> list[Manifest]:
    """Replaces the whole spec, so that a setting that was removed goes too."""
    return [
        {"op": "test", "path": "/metadata/generation", "value": before.metadata.generation},
        {"op": "replace", "path": "/spec", "value": spec},
    ]


def holding(target: Object, hold: bool) -> Manifest:
    """Adds or removes our finalizer. It fails if the object has changed, so nobody else's is lost."""
    others = [finalizer for finalizer in target.metadata.finalizers if finalizer != names.FINALIZER]
    finalizers = [*others, names.FINALIZER] if hold else others
    return {"metadata": {"finalizers": finalizers, "resourceVersion": target.metadata.resource_version}}
