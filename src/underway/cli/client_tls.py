"""This module checks whether a cluster's routers have a certificate for their clients."""

from collections.abc import Sequence
from typing import Any

from underway.api import Kind, Object
from underway.core.kube import SECRET, Kube

_ROUTER = "underway-router"
_VOLUME = "client-tls"


class _Deployment(Object, frozen=True, kw_only=True):
    spec: dict[str, Any]


_DEPLOYMENT = Kind("apps/v1", "Deployment", "deployments", _Deployment)


async def tls_secret(kube: Kube) -> str | None:
    """Return the cluster's `router.tlsSecret`, as its routers mount it."""
    router = await kube.get(_DEPLOYMENT, _ROUTER)
    volumes = router.spec["template"]["spec"].get("volumes", ()) if router else ()
    return next((each["secret"]["secretName"] for each in volumes if each["name"] == _VOLUME), None)


async def tls_warning(kube: Kube, cluster: str, needing: Sequence[str]) -> str | None:
    """Return a warning if the routers lack a certificate. `needing` names sub-domains with `clientTls`."""
    if not needing:
        return None
    secret = await tls_secret(kube)
    if secret and await kube.get(SECRET, secret):
        return None
    lack = f"the Secret {secret}" if secret else "a router.tlsSecret"
    return f"the routers of {cluster} close every client of {', '.join(needing)} until it has {lack}"
