"""This module builds the patches that several roles need."""

from collections.abc import Iterable
from datetime import datetime

from msgspec.structs import replace

from underway.api import Finding, Object, Part, Status, conditions, names
from underway.core.kube.interface import Manifest

UNTRACKED: Manifest = {"metadata": {"managedFields": [{}]}}
"""This patch stops the API server tracking who owns which field, which is much of the cost of a write."""


def provided(path: str, value: object) -> Manifest:
    """Build the step that fails a JSON patch, as a conflict, unless `path` still has `value`."""
    return {"op": "test", "path": path, "value": value}


def if_unchanged(target: Object, patch: Manifest) -> Manifest:
    """Make a merge patch fail, as a conflict, if the object has changed since it was read as `target`."""
    version = {"resourceVersion": target.metadata.resource_version}
    return patch | {"metadata": patch.get("metadata", {}) | version}


def status_change(before: Status, after: Status) -> list[Manifest]:
    """Build a JSON patch of the fields that differ, so that the writers of other fields are left alone."""
    return [
        # The API server drops a field that is set to null.
        {"op": "add", "path": f"/status/{encoded}", "value": getattr(after, field)}
        # Avoid msgspec.structs.fields, which evaluates every annotation at each call.
        for field, encoded in zip(after.__struct_fields__, after.__struct_encode_fields__, strict=True)
        if getattr(before, field) != getattr(after, field)
    ]


def conditions_change(
    before: Status, generation: int, findings: Iterable[Finding], date: datetime, /, **fields: object
) -> list[Manifest]:
    """Build the `status_change` that records the findings about `generation`, and the other `fields`."""
    found = conditions(findings, before, generation, date)
    return status_change(before, replace(before, observed_generation=generation, conditions=found, **fields))


def spec_change(before: Object, spec: Part) -> list[Manifest]:
    """Build a patch that replaces the whole spec, so that a setting that was removed goes too."""
    return [
        provided("/metadata/generation", before.metadata.generation),
        {"op": "replace", "path": "/spec", "value": spec},
    ]


def holding(target: Object, hold: bool) -> Manifest:
    """Build a patch that adds or removes our finalizer.

    The patch fails if the object has changed, so that no other finalizer is lost.
    """
    others = [finalizer for finalizer in target.metadata.finalizers if finalizer != names.FINALIZER]
    finalizers = [*others, names.FINALIZER] if hold else others
    return if_unchanged(target, {"metadata": {"finalizers": finalizers}})
