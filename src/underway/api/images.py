"""This module reads the tag and the software's version from an image's reference."""

import re

IMAGE_FORM = r"^[A-Za-z0-9][-A-Za-z0-9._:/@]*$"


def image_tag(image: str) -> str:
    """Return the image's tag, or "" if it has none."""
    return image.partition("@")[0].rpartition("/")[2].partition(":")[2]


def image_version(image: str) -> tuple[int, ...] | None:
    """Return the numbers that the image's tag begins with: (17, 10) for postgres:17.10-alpine."""
    found = re.match(r"v?([0-9]+(?:\.[0-9]+)*)(?![0-9A-Za-z])", image_tag(image))
    return tuple(map(int, found[1].split("."))) if found else None
