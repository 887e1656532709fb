"""This package reads a file out of an OCI image, straight from its registry. Nothing in the image is run."""

from underway.core.oci.fetch import Access, fetch
from underway.core.oci.impl.credentials import has_login
from underway.core.oci.impl.reference import parse_reference
from underway.core.oci.limits import Limits

__all__ = ["Access", "Limits", "fetch", "has_login", "parse_reference"]
