"""This module knows which data format each release of Valkey and Redis writes, and which formats it reads.

A format is the RDB version. The two products share those up to 11, and have gone their own ways since.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from underway.api import image_version

_LAST_SHARED = 11
_ANY_MINOR = 99
_REDIS_WITH_MODULES = 8


@dataclass(frozen=True)
class _Product:
    since: Mapping[tuple[int, int], int]
    """This maps each release that began a format to that format."""
    last_known: tuple[int, int]
    unknown: int
    """A release after `last_known` counts as a format of its own: this base, plus the release's number."""

    def format_of(self, release: tuple[int, ...]) -> int | None:
        if release > self.last_known:
            return self.unknown + 100 * release[0] + release[1]
        return max((rdb for first, rdb in self.since.items() if release >= first), default=None)

    def has(self, data_format: int) -> bool:
        return data_format in self.since.values() or self.unknown <= data_format < self.unknown + 10_000


_PRODUCTS = {
    "redis": _Product({(7, 0): 10, (7, 2): 11, (7, 4): 12, (8, 6): 13, (8, 8): 14}, (8, 8), 10_000),
    "valkey": _Product({(7, 2): 11, (9, 0): 80}, (9, 1), 20_000),
}


def format_of_image(image: str) -> int | None:
    """Return the format that the image's tag implies.

    A tag such as 8 names the last release of its line, which may be one that is not known yet.
    """
    product = _PRODUCTS.get(image.partition("@")[0].rpartition("/")[2].partition(":")[0])
    version = image_version(image)
    return product.format_of((*version, _ANY_MINOR)[:2]) if product and version else None


def format_of_server(info: Mapping[str, str]) -> int | None:
    """Return the format of a running server. Valkey gives a version of Redis as well as its own."""
    name = "valkey" if "valkey_version" in info else "redis"
    return _PRODUCTS[name].format_of(tuple(map(int, info[f"{name}_version"].split(".")[:2])))


def reads(own: int, other: int) -> bool:
    related = any(product.has(own) and product.has(other) for product in _PRODUCTS.values())
    return other <= own and (related or other <= _LAST_SHARED)


def has_modules(info: Mapping[str, str]) -> bool:
    """Tell whether the server is Redis 8 or later, whose image has modules. Valkey calls itself Redis 7."""
    return int(info["redis_version"].partition(".")[0]) >= _REDIS_WITH_MODULES
