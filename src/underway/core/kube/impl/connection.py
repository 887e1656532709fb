"""This module opens the connection to an API server, with all that the kubeconfig asks for."""

import contextlib
import ipaddress
import ssl

import httpx2 as httpx
from lightkube.config.client_adapter import user_auth, verify_cluster
from lightkube.config.models import User
from lightkube.core.exceptions import ConfigError

from underway.core import Refused
from underway.core.kube.impl.config import Context
from underway.core.kube.impl.plugin import PluginAuth
from underway.core.kube.lanes import PROMPT_CALLS, UNHURRIED_CALLS

_KEPT = PROMPT_CALLS + UNHURRIED_CALLS + 1  # and the Lease's
MAX_WATCHES_ELSEWHERE = 200
"""Each watch holds a connection. Those of applications' namespaces must leave enough for all else."""
_MOST = 100 + MAX_WATCHES_ELSEWHERE


async def open_connection(context: Context, connect_s: float) -> httpx.AsyncClient:
    try:
        return await _open(context, connect_s)
    except (ConfigError, OSError, ValueError, httpx.InvalidURL) as error:
        way_out = "mend the kubeconfig, or give another --context"
        raise Refused(f"cannot use context {context.basics.context_name}: {error}; {way_out}") from error


async def _open(context: Context, connect_s: float) -> httpx.AsyncClient:
    config, name = context.basics, context.cluster.tls_server_name
    server, user = _url(config.cluster.server), config.user or User()
    tls = verify_cluster(config.cluster, user, config.abs_file)
    # Python 3.13 and later would refuse the certificates of older clusters, which lack key identifiers.
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
    auth, kept = user_auth(user), _KEPT
    if context.user.exec and not (user.token or user.token_file):
        auth = plugin = PluginAuth(context.user.exec, context.whole_cluster, tls)
        # The first login comes before any call, whose time limit would not leave a person enough.
        await plugin.log_in()
        # A connection that is kept would go on with a certificate that has expired.
        kept = 0 if plugin.has_certificate else kept

    async def name_the_server(request: httpx.Request) -> None:
        request.extensions = {**request.extensions, "sni_hostname": name}

    return httpx.AsyncClient(
        base_url=server,
        verify=tls,
        auth=auth,
        headers=context.impersonation,
        proxy=_proxy(context.cluster.proxy_url),
        # A pod's proxy variables are for what it fetches from outside. kubectl dials loopback directly too.
        trust_env=not context.in_pod and not _is_loopback(server.host),
        event_hooks={"request": [name_the_server] if name else []},
        limits=httpx.Limits(max_connections=_MOST, max_keepalive_connections=kept, keepalive_expiry=60),
        timeout=httpx.Timeout(10, read=None, connect=connect_s),
    )


def _url(server: str) -> httpx.URL:
    url = httpx.URL(server)
    if not 0 <= (url.port or 0) < 2**16:
        raise httpx.InvalidURL(f"there is no port {url.port}")
    return url


def _proxy(url: str | None) -> httpx.Proxy | None:
    try:
        return httpx.Proxy(url) if url else None
    except (ValueError, httpx.InvalidURL):
        # The error's own text would quote a password in the address.
        raise ValueError("its proxy-url is no address with http, https or socks5") from None


def _is_loopback(host: str) -> bool:
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"
