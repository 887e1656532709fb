"""This module implements `underway connect`."""

from dataclasses import asdict

from underway.api import names
from underway.cli.installation import Installation, installation
from underway.cli.options import DEFAULTS, Options
from underway.core import Unavailable
from underway.core.kube import SECRET, SERVICE
from underway.drivers import all_drivers
from underway.drivers.capabilities import Endpoint
from underway.router import requires_tls


async def connect(subdomain: str, /, *, options: Options = DEFAULTS) -> None:
    """Print what an application connects with, password included. It leads through the router.

    Example: `underway connect s1 -n data -o json`

    Args:
        subdomain: The sub-domain.
    """
    async with installation(options) as underway:
        details = asdict(await target(underway, subdomain)) | {
            "dns": f"{subdomain}.{underway.kube.namespace}.svc",
            "read_dns": f"{names.read_service(subdomain)}.{underway.kube.namespace}.svc",
        }
    options.emit(details, "\n".join(f"{key + ':':<10}{value}" for key, value in details.items()))


async def target(underway: Installation, name: str) -> Endpoint:
    """Return the endpoint at which applications reach a sub-domain.

    A member has no Subdomains, so there all facts come from the Service, the Secret and the routers' table.
    """
    kube, member = underway.kube, await underway.is_member()
    subdomain = None if member and name else await underway.subdomain(name)
    service, secret = await kube.get(SERVICE, name), await kube.get(SECRET, names.credentials_name(name))
    if service is None or secret is None or service.metadata.labels.get(names.SUBDOMAIN_LABEL) != name:
        raise Unavailable(f"{name} has no Service or no credentials in this cluster; see `underway status`")
    login = all_drivers()[secret.text()["type"]].login(secret.text())
    tls = subdomain.spec.client_tls if subdomain else await requires_tls(kube, name)
    return Endpoint(
        service.spec.cluster_ip,
        service.spec.ports[0].port,
        login.username,
        login.password,
        login.database,
        tls,
    )
