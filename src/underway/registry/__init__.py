"""Reads a file out of an OCI image, straight from its registry. Nothing in the image is run."""

from underway.registry.fetch import Access, Fetched, fetch, fetch_file
from underway.registry.impl.credentials import has_login
from underway.registry.impl.reference import parse_reference
from underway.registry.limits import Limits

__all__ = ["Access", "Fetched", "Limits", "fetch", "fetch_file", "has_login", "parse_reference"]
