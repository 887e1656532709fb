"""This module decides who gets a certificate, and whose link is accepted."""

import hmac
from collections.abc import Callable

import msgspec
from aiohttp import web

from underway.api import Cluster, TokenUse, timestamp, token_hash
from underway.clusters.link import Links
from underway.clusters.membership.enrolment import Application
from underway.core import Clock, Refused, Unavailable
from underway.core.kube import Store, if_unchanged
from underway.core.pki import Authority, Bearer, bearer_of, key_digest
from underway.core.web import accept


class MemberAuthenticator:
    def __init__(
        self, clusters: Store[Cluster], links: Links, authority: Callable[[], Authority], clock: Clock
    ) -> None:
        self._clusters = clusters
        self._links = links
        self._authority = authority
        self._clock = clock
        self._connected: dict[str, Bearer] = {}

    async def enrol(self, request: web.Request) -> web.Response:
        try:
            application = msgspec.json.decode(await request.read(), type=Application)
            return web.Response(text=await self._certify(application))
        except msgspec.DecodeError:
            raise web.HTTPBadRequest(text="that is no application") from None
        except Refused as error:
            raise web.HTTPForbidden(text=str(error)) from None
        except Unavailable:
            raise web.HTTPServiceUnavailable(text="the hub cannot record it at the moment") from None

    async def _certify(self, application: Application) -> str:
        cluster, date = self._clusters.get(application.cluster), self._clock.date()
        shown = token_hash(application.token)
        # All three failures get the same words, so that a stranger learns nothing.
        if not (cluster and cluster.spec.admitted and hmac.compare_digest(shown, cluster.spec.token_hash)):
            raise Refused("the token is not that of this cluster")
        if cluster.spec.token_expires < timestamp(date):
            raise Refused("the token has expired; run `underway join` again")
        use = TokenUse(enrolment=cluster.spec.enrolment, key=key_digest(application.request))
        earlier = cluster.status.enrolled
        if earlier and earlier.enrolment == use.enrolment and earlier.key != use.key:
            raise Refused("the token has been used")
        await self._clusters.patch_status(cluster.name, if_unchanged(cluster, {"status": {"enrolled": use}}))
        return self._authority().certify(application.request, Bearer(cluster.name, use.enrolment), date)

    async def link(self, request: web.Request) -> web.StreamResponse:
        """Accept a member's link. The certificate alone says which cluster this is."""
        bearer = bearer_of(request.get_extra_info("peercert"))
        if bearer is None or not self._admits(bearer):
            raise web.HTTPForbidden
        socket = await accept(request)
        if self._admits(bearer):
            self._connected[bearer.cluster] = bearer
            await self._links.serve(bearer.cluster, socket)
        return socket

    async def review(self, name: str) -> None:
        """End the cluster's link if it would no longer be accepted."""
        if (bearer := self._connected.get(name)) and not self._admits(bearer):
            del self._connected[name]
            await self._links.disconnect(name)

    def _admits(self, bearer: Bearer) -> bool:
        cluster = self._clusters.get(bearer.cluster)
        return cluster is not None and cluster.spec.admitted and cluster.spec.enrolment == bearer.enrolment
