"""This module limits how large an image may be."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    download_bytes: int = 2 * 2**30
    """This limits all layers together, as the registry stores them."""
    unpacked_bytes: int = 4 * 2**30
    """This limits each layer."""
    file_bytes: int = 4 * 2**30
    entries: int = 200_000
    layers: int = 128
