"""Reads a file out of an OCI image, straight from its registry. Nothing in the image is run."""

from underway.registry.fetch import fetch_file
from underway.registry.impl.reference import parse_reference
from underway.registry.limits import Limits

__all__ = ["Limits", "fetch_file", "parse_reference"]
