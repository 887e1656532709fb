"""This module builds the patches that several roles need."""

from underway.api import Object, Part, Status, names
from underway.core.kube.interface import Manifest

UNTRACKED: Manifest = {"metadata": {"managedFields": [{}]}}
"""This patch stops the API server tracking who owns which field, which is much of the cost of a write."""


def status_change(before: Status, after: Status) -> list[Manifest]:
    """Build a JSON patch of the fields that differ, so that the writers of other fields are left alone."""
    return [
        # The API server drops a field that is set to null.
        {"op": "add", "path": f"/status/{encoded}", "value": getattr(after, field)}
        # Avoid msgspec.structs.fields, which evaluates every annotation at each call.
        for field, encoded in zip(after.__struct_fields__, after.__struct_encode_fields__, strict=True)
        if getattr(before, field) != getattr(after, field)
    ]


def spec_change(before: Object, spec: Part) -> list[Manifest]:
    """Build a patch that replaces the whole spec, so that a setting that was removed goes too."""
    return [
        {"op": "test", "path": "/metadata/generation", "value": before.metadata.generation},
        {"op": "replace", "path": "/spec", "value": spec},
    ]


def holding(target: Object, hold: bool) -> Manifest:
    """Build a patch that adds or removes our finalizer.

    The patch fails if the object has changed, so that no other finalizer is lost.
    """
    others = [finalizer for finalizer in target.metadata.finalizers if finalizer != names.FINALIZER]
    finalizers = [*others, names.FINALIZER] if hold else others
    return {"metadata": {"finalizers": finalizers, "resourceVersion": target.metadata.resource_version}}
