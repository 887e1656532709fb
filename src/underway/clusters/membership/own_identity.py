"""This module holds an agent's identity, which the agent renews over the link."""

import logging
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from datetime import timedelta
from typing import Self

from underway.clusters.link import LINK_PATH
from underway.clusters.membership.stored import store_identity
from underway.clusters.membership.watched import WatchedSecret
from underway.core import Clock, Refused
from underway.core.kube import Kube
from underway.core.pki import MASTERS_NAME, Identity, new_key, signing_request
from underway.core.web import Certified, Socket, dial

RENEW_WITH = timedelta(days=60)
"""An identity is renewed with this much time left, so that the hub may be away for that long."""


class OwnIdentity:
    def __init__(self, kube: Kube, stored: WatchedSecret, clock: Clock) -> None:
        self._kube = kube
        self._stored = stored
        self._clock = clock
        self._next: tuple[str, str] | None
        self._renewed = False
        self._seen = stored.entries()
        self._take(Identity.from_entries(self._seen))

    @classmethod
    async def load(cls, kube: Kube, stored: WatchedSecret, clock: Clock) -> Self:
        await stored.read()
        return cls(kube, stored, clock)

    @property
    def cluster(self) -> str:
        return self._identity.bearer.cluster

    def dial(self, hub: str) -> AbstractAsyncContextManager[Socket]:
        self._follow()
        return dial(f"https://{hub}{LINK_PATH}", self._proof)

    def renewal(self) -> str | None:
        """Return a signing request for a new key, once renewal is due."""
        self._follow()
        # A hub of the last release never gives the Services' names, so they are asked for only once.
        if self._next is None and (self._aged() or not (self._names_services or self._renewed)):
            key = new_key()
            self._next = key, signing_request(key, self._kube.namespace)
        return self._next[1] if self._next else None

    async def renew(self, certificate: str) -> None:
        self._follow()
        if self._next is None:
            raise Refused("no renewal was asked for")
        renewed = replace(self._identity, key=self._next[0], certificate=certificate)
        renewed.as_client()
        await store_identity(self._kube, renewed, keep_previous=not self._aged())
        self._take(renewed)
        self._renewed = True
        logging.getLogger("topology-agent").info("its identity now lasts until %s", renewed.expires.date())

    def _aged(self) -> bool:
        return self._clock.date() >= self._renew_at

    def _follow(self) -> None:
        """Take an identity that someone else has stored, as the hook does when the authority is new."""
        if (entries := self._stored.entries()) != self._seen:
            self._seen = entries
            try:
                self._take(Identity.from_entries(entries))
            except Refused as error:
                logging.getLogger("topology-agent").warning("it keeps its identity: %s", error)

    def _take(self, identity: Identity) -> None:
        self._proof = Certified(identity.as_client(), MASTERS_NAME)
        self._identity = identity
        self._renew_at = identity.expires - RENEW_WITH
        self._names_services = identity.names_services_in(self._kube.namespace)
        self._next = None
