"""This module checks whether a cluster's routers have the user's certificate for their clients."""

from collections.abc import Sequence

from underway.api import Unparsed
from underway.core.kube import DEPLOYMENT, SECRET, Kube

_ROUTER = "underway-router"
_VOLUME = "client-tls"


async def tls_secret(kube: Kube) -> str | None:
    """Return the cluster's `router.tlsSecret`, as its routers mount it."""
    router = await kube.get(DEPLOYMENT.read_as(Unparsed), _ROUTER)
    volumes = router.spec["template"]["spec"].get("volumes", ()) if router else ()
    return next((each["secret"]["secretName"] for each in volumes if each["name"] == _VOLUME), None)


async def tls_warning(kube: Kube, cluster: str, needing: Sequence[str]) -> str | None:
    """Return a warning if `router.tlsSecret` names a missing Secret. Without that value, ours serves.

    `needing` names the sub-domains with `clientTls`.
    """
    if not needing or not (secret := await tls_secret(kube)) or await kube.get(SECRET, secret):
        return None
    whose = ", ".join(needing)
    return f"the routers of {cluster} close every client of {whose} until it has the Secret {secret}"
