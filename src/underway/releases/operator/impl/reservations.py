"""This module tells sub-domains that a Release will stop their engines, by an annotation."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass

from underway.api import Subdomain, names
from underway.core.kube import NotFound, Store, unhurried


@dataclass(frozen=True)
class Reservations:
    subdomains: Store[Subdomain]

    async def change(self, release: str, wanted: Mapping[str, bool]) -> None:
        for name, reserved in wanted.items():
            change = {"metadata": {"annotations": {names.RELEASE_ANNOTATION: release if reserved else None}}}
            with contextlib.suppress(NotFound), unhurried():
                await self.subdomains.patch(name, change)

    async def withdraw_all(self) -> None:
        left = [
            each for each in self.subdomains.all() if names.RELEASE_ANNOTATION in each.metadata.annotations
        ]
        await self.change("", {each.name: False for each in left})
