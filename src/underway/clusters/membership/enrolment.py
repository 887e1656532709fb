"""A member trades its one-time token for a certificate. Its key never leaves the member."""

import asyncio

import aiohttp
import msgspec

from underway.api import names
from underway.clusters.membership.stored import read_identity, store_identity
from underway.core import Backoff, Refused
from underway.core.kube import SECRET, Kube
from underway.core.pki import MASTERS_NAME, Identity, new_key, signing_request, trusting

ENROL_PATH = "/v1/enrol"
JOIN_TOKEN, JOIN_AUTHORITY = "token", "ca.crt"

_KEY = "tls.key"
_TRIES = 30


class NotEnrolled(Refused):
    """Another try with this token and this address would end the same way."""


class Application(msgspec.Struct, frozen=True):
    cluster: str
    token: str
    request: str


async def enrol(kube: Kube, cluster: str, hub: str) -> None:
    """Enrol with the token that `underway join` has left, if there is one. A rerun after a crash is safe."""
    join = await kube.get(SECRET, names.JOIN)
    if join is None:
        if await read_identity(kube) is None:
            raise NotEnrolled("this cluster has no identity and no token; install it with `underway join`")
        return
    if _KEY not in join.data:
        # The token is spent on one key, so that is kept first.
        join = await kube.patch(SECRET, names.JOIN, {"stringData": {_KEY: new_key()}})
    given = join.text()
    application = Application(cluster, given[JOIN_TOKEN], signing_request(given[_KEY], kube.namespace))
    certificate = await apply_to(hub, given[JOIN_AUTHORITY], application)
    await store_identity(kube, Identity(given[_KEY], certificate, given[JOIN_AUTHORITY]))
    await kube.delete(SECRET, join)


async def apply_to(hub: str, authority: str, application: Application) -> str:
    """Ask the hub for a certificate. Each try is a new connection, which may reach the leader."""
    backoff = Backoff(cap_s=1)
    for _ in range(_TRIES):
        try:
            async with (
                aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=10, sock_connect=2)) as session,
                session.post(
                    f"https://{hub}{ENROL_PATH}",
                    data=msgspec.json.encode(application),
                    ssl=trusting(authority),
                    server_hostname=MASTERS_NAME,
                ) as response,
            ):
                text = await response.text()
        except aiohttp.ClientConnectorCertificateError:
            raise NotEnrolled(f"what answers at {hub} is not this hub") from None
        except aiohttp.ClientConnectorError as error:
            text = str(error.os_error)
        except (aiohttp.ClientError, OSError) as error:
            text = str(error) or "timed out"
        else:
            if response.status == 200:
                return text
            if response.status < 500:
                raise NotEnrolled(f"the hub has refused: {text}")
        await asyncio.sleep(backoff.next_s())
    raise NotEnrolled(f"cannot reach the hub at {hub}: {text}")
