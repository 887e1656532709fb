"""This module decides who gets a certificate, and whose link is accepted."""

import hmac

import msgspec
from aiohttp import web

from underway.api import Cluster, TokenUse, timestamp, token_hash
from underway.clusters.link import Lines
from underway.clusters.membership.enrolment import Application
from underway.core import Clock, Refused, Unavailable
from underway.core.kube import Store
from underway.core.pki import Authority, Bearer, bearer_of, key_digest
from underway.core.web import accept


class MemberAuthenticator:
    def __init__(self, clusters: Store[Cluster], lines: Lines, authority: Authority, clock: Clock) -> None:
        self._clusters = clusters
        self._lines = lines
        self._authority = authority
        self._clock = clock
        self._inside: dict[str, Bearer] = {}

    async def enrol(self, request: web.Request) -> web.Response:
        try:
            return web.Response(
                text=await self._certify(msgspec.json.decode(await request.read(), type=Application))
            )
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
        use, earlier = (
            TokenUse(enrolment=cluster.spec.enrolment, key=key_digest(application.request)),
            cluster.status.enrolled,
        )
        if earlier and earlier.enrolment == use.enrolment and earlier.key != use.key:
            raise Refused("the token has been used")
        unchanged = {"resourceVersion": cluster.metadata.resource_version}
        await self._clusters.patch_status(cluster.name, {"metadata": unchanged, "status": {"enrolled": use}})
        return self._authority.certify(application.request, Bearer(cluster.name, use.enrolment), date)

    async def link(self, request: web.Request) -> web.StreamResponse:
        """Accept a member's link. The certificate alone says which cluster this is."""
        bearer = bearer_of(request.get_extra_info("peercert"))
        if bearer is None or not self._admits(bearer):
            raise web.HTTPForbidden
        socket = await accept(request)
        if self._admits(bearer):
            self._inside[bearer.cluster] = bearer
            await self._lines.serve(bearer.cluster, socket)
        return socket

    async def review(self, name: str) -> None:
        """End the cluster's link if it would no longer be accepted."""
        if (bearer := self._inside.get(name)) and not self._admits(bearer):
            del self._inside[name]
            await self._lines.hang_up(name)

    def _admits(self, bearer: Bearer) -> bool:
        cluster = self._clusters.get(bearer.cluster)
        return cluster is not None and cluster.spec.admitted and cluster.spec.enrolment == bearer.enrolment
