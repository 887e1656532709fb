"""Elemental's release manifests: fetching and checking them, and what they come to."""

from underway.manifests.resolver import Resolved, resolve
from underway.manifests.versions import kubernetes_objection, os_objection, version_key

__all__ = ["Resolved", "kubernetes_objection", "os_objection", "resolve", "version_key"]
