"""This module implements `underway connect`."""

from dataclasses import asdict, replace

from underway.api import Subdomain, User, names
from underway.cli.installation import Installation, installation
from underway.cli.options import DEFAULTS, Options
from underway.core import Refused, Unavailable
from underway.core.kube import SECRET, SERVICE, Kube, Service
from underway.drivers import Accounts, Login, all_drivers
from underway.drivers.capabilities import Endpoint, Trust
from underway.router import requires_tls


async def connect(
    subdomain: str, /, *, user: str | None = None, pool: bool = False, options: Options = DEFAULTS
) -> None:
    """Print what an application connects with, password included. It leads through the router.

    Example: `underway connect s1 -n data -o json`

    Args:
        subdomain: The sub-domain.
        user: One of its declared users, in place of the applications' own.
        pool: Name the Service of its pool, whose sessions outlast a switchover.
    """
    async with installation(options) as underway:
        endpoint = await target(underway, subdomain, user, pool)
        name = names.pool_service(subdomain) if pool else subdomain
        details = {key: value for key, value in asdict(endpoint).items() if key != "trust"} | {
            "dns": f"{name}.{underway.kube.namespace}.svc",
            "read_dns": f"{names.read_service(subdomain)}.{underway.kube.namespace}.svc",
        }
        service = await underway.kube.get(SERVICE, name)
        if service and (outside := service.status.load_balancer.ingress):
            details["external"] = outside[0].ip or outside[0].hostname
    options.emit(
        details | ({"authority": endpoint.trust.authorities} if endpoint.trust else {}),
        "\n".join(f"{key + ':':<10}{value}" for key, value in details.items()),
    )


async def target(underway: Installation, name: str, user: str | None = None, pool: bool = False) -> Endpoint:
    """Return the endpoint at which applications reach a sub-domain.

    A member has no Subdomains, so there all facts come from the Service, the Secret and the routers' table.
    """
    kube, member = underway.kube, await underway.is_member()
    subdomain = None if member and name else await underway.subdomain(name)
    service, secret = await kube.get(SERVICE, name), await kube.get(SECRET, names.credentials_name(name))
    if service is None or secret is None or service.metadata.labels.get(names.SUBDOMAIN_LABEL) != name:
        raise Unavailable(f"{name} has no Service or no credentials in this cluster; see `underway status`")
    if pool:
        service = await _pool_service(kube, name, subdomain)
    entries, driver = secret.text(), all_drivers()[secret.text()["type"]]
    login = driver.login(entries)
    if user not in (None, driver.username):
        login = await _login_of(kube, name, subdomain, user or "", login)
    tls = subdomain.spec.client_tls if subdomain else await requires_tls(kube, name)
    authority = entries.get(names.AUTHORITY_ENTRY)
    trust = Trust(names.service_hosts(service.name, kube.namespace)[0], authority) if authority else None
    address = service.spec.cluster_ip, service.spec.ports[0].port
    return Endpoint(*address, login.username, login.password, login.database, tls, trust)


async def _pool_service(kube: Kube, name: str, subdomain: Subdomain | None) -> Service:
    if subdomain and not subdomain.spec.pooled:
        raise Refused(f"{name} has no pool; on PostgreSQL, `pool: {{enabled: true}}` in its values adds one")
    service = await kube.get(SERVICE, names.pool_service(name))
    if service is None or service.metadata.labels.get(names.SUBDOMAIN_LABEL) != name:
        raise Unavailable(f"{name} has no pool in this cluster; see `underway status`")
    return service


def declared_user(subdomain: Subdomain, user: str) -> User:
    if found := next((each for each in subdomain.spec.users if each.name == user), None):
        return found
    known = [all_drivers()[subdomain.spec.driver].username, *(each.name for each in subdomain.spec.users)]
    raise Refused(f"{subdomain.name} has no user {user!r}; it has {', '.join(known)}")


async def _login_of(kube: Kube, name: str, subdomain: Subdomain | None, user: str, default: Login) -> Login:
    """Read the user's own Secret, to which a person may have been given the right. A member has none."""
    if subdomain is None:
        copy = await kube.get(SECRET, names.accounts_name(name))
        accounts = Accounts.from_entries(copy.data) if copy else None
        if accounts is None or user not in accounts.users:
            raise Refused(f"this cluster knows no user {user!r} of {name}")
        current = accounts.users[user].current
        return replace(default, username=current.username, password=current.password)
    declared = declared_user(subdomain, user)
    secret = await kube.get(SECRET, secret_name := declared.secret or names.user_secret(name, user))
    if secret is None or "password" not in secret.data:
        raise Unavailable(f"Secret {secret_name} has no password yet; see `underway status`")
    username, password = secret.data.get("username", b"").decode() or user, secret.data["password"].decode()
    database = next(iter(declared.databases), default.database)
    return replace(default, username=username, password=password, database=database)
