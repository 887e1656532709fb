"""This module holds an agent's identity, which the agent renews over the link."""

import logging
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from datetime import timedelta
from typing import Self

from underway.api import names
from underway.clusters.link import LINK_PATH
from underway.clusters.membership.stored import read_identity, store_identity
from underway.core import Clock, Refused, Unavailable
from underway.core.kube import Kube
from underway.core.pki import MASTERS_NAME, Identity, new_key, signing_request
from underway.core.web import Certified, Socket, dial

RENEW_WITH = timedelta(days=60)
"""An identity is renewed with this much time left, so that the hub may be away for that long."""


class OwnIdentity:
    def __init__(self, kube: Kube, identity: Identity, clock: Clock) -> None:
        self._kube = kube
        self._clock = clock
        self._next: tuple[str, str] | None
        self._take(identity)

    @classmethod
    async def load(cls, kube: Kube, clock: Clock) -> Self:
        if (identity := await read_identity(kube)) is None:
            raise Unavailable(
                f"Secret {names.IDENTITY} is missing; run `helm upgrade` or `underway join` again"
            )
        return cls(kube, identity, clock)

    @property
    def cluster(self) -> str:
        return self._identity.bearer.cluster

    def dial(self, hub: str) -> AbstractAsyncContextManager[Socket]:
        return dial(f"https://{hub}{LINK_PATH}", self._proof)

    def renewal(self) -> str | None:
        """Return a signing request for a new key, once renewal is due."""
        if self._next is None and self._clock.date() >= self._renew_at:
            key = new_key()
            self._next = key, signing_request(key)
        return self._next[1] if self._next else None

    async def renew(self, certificate: str) -> None:
        if self._next is None:
            raise Refused("no renewal was asked for")
        renewed = replace(self._identity, key=self._next[0], certificate=certificate)
        renewed.as_client()
        await store_identity(self._kube, renewed)
        self._take(renewed)
        logging.getLogger("topology-agent").info("its identity now lasts until %s", renewed.expires.date())

    def _take(self, identity: Identity) -> None:
        self._identity = identity
        self._proof = Certified(identity.as_client(), MASTERS_NAME)
        self._renew_at = identity.expires - RENEW_WITH
        self._next = None
