"""How large an image may be."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    download_bytes: int = 2 * 2**30
    """Of all layers together, as the registry stores them."""
    unpacked_bytes: int = 4 * 2**30
    """Of each layer."""
    file_bytes: int = 4 * 2**30
    entries: int = 200_000
    layers: int = 128
