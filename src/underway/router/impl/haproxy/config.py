"""This module renders a worker's configuration. It names sub-domains, whose addresses are set at run time."""

import secrets
from collections.abc import Collection
from pathlib import Path

from underway.api import names
from underway.router.impl.haproxy.keyring import AUTHORITIES_PEM, IDENTITY_PEM, USERS_PEM, Keyring
from underway.router.impl.haproxy.listener import Listener
from underway.router.impl.pool import POOL_HOST
from underway.router.impl.validation import servers
from underway.router.route import Route

MAX_CONNECTIONS = 20_000
"""Each worker has this limit, over all sub-domains. A low open-file limit lowers it. Further clients wait.

A client that passes an inner frontend counts twice.
"""

_POSTGRES_START = Path(__file__).with_name("postgres_start.lua")
_START_PAUSED = Path(__file__).with_name("start_paused.lua")
_SPARE_FILES = 32

# HAProxy has one thread, so that no session is between two threads when a command closes them all.
# We set `fd-hard-limit` rather than `maxconn`, so that HAProxy also fits itself to a lower open-file limit.
# There is no client or server timeout: keepalives find dead peers, and idle ones may stay for ever.
# Writers get no retries: one could deliver a closed session's request to the next engine.
_COMMON = """\
global
    nbthread 1
    fd-hard-limit {files}
    stats socket fd@{control} level admin
    stats timeout 24d
    lua-load '{start_paused}'
    lua-load '{postgres_start}'

defaults
    mode tcp
    retries 0
    timeout connect 5s
    timeout client-hs 10s
    timeout client-fin 1m
    timeout server-fin 1m
    option clitcpka
    clitcpka-idle 30s
    clitcpka-intvl 10s
    clitcpka-cnt 3
    option srvtcpka
    srvtcpka-idle 30s
    srvtcpka-intvl 10s
    srvtcpka-cnt 3
"""

# HAProxy cannot begin TLS in mid-connection, so once a client does, it goes on to an inner frontend.
# All sub-domains share that, since each `ssl` bind costs memory. The PROXY header says whose client it is.
# The inner frontend may be full, and so the wait for its first answer has a bound.
_INNER = """
backend {certificate}
    tcp-response inspect-delay 10s
    tcp-response content reject unless {{ res.len gt 0 }}
    server inner abns@{inner} send-proxy-v2 set-proxy-v2-tlv-fmt(0xE0) %[fe_name]
frontend {certificate}
    bind abns@{inner} accept-proxy ssl crt '{folder}/{certificate}' alpn postgresql
    use_backend %[fc_pp_tlv(0xE0)]
"""

_PLAIN = """
frontend {name}
    bind fd@{descriptor}
    default_backend {name}
"""

_REFUSING = """
frontend {name}
    bind fd@{descriptor}
    tcp-request connection reject
"""

_DIRECT_REQUIRED = """
frontend {name}
    bind fd@{descriptor} ssl crt '{folder}/{certificate}'
    default_backend {name}
"""

# A pool may connect long before it speaks, so the wait for the first byte is the longest that there can be.
_DIRECT_OFFERED = """
frontend {name}
    bind fd@{descriptor}
    tcp-request inspect-delay 24d
    tcp-request content reject unless {{ req.len gt 0 }}
    use_backend {certificate} if {{ req.payload(0,1) -m bin 16 }}
    default_backend {name}
"""

# The pool has seen to its clients' TLS, and needs no help with its own login.
_POSTGRES = """
frontend {name}
    bind fd@{descriptor}
    tcp-request content accept if {{ dst {pool_host} }}
    acl ssl_request req.payload(0,8) -m bin 0000000804d2162f
    acl client_hello req.payload(0,1) -m bin 16
    tcp-request content lua.answer_request N if {{ req.payload(0,8) -m bin 0000000804d21630 }}
"""

# SCRAM binds a login to the certificate that the client sees, so that must be the engine's own.
_POSTGRES_PASSING = """\
    acl engine_has_tls nbsrv(passing-{name}) gt 0
    tcp-request content accept if ssl_request engine_has_tls
    use_backend passing-{name} if ssl_request || client_hello engine_has_tls
"""

# Before version 17, libpq always cancels in plain. The engine reads nothing after such a request.
_POSTGRES_ENDING = """\
    tcp-request content lua.answer_request S if ssl_request
    tcp-request content accept if client_hello || {{ req.payload(4,4) -m bin 04d2162e }}
    use_backend {certificate} if client_hello
    default_backend {name}
"""

_POSTGRES_REQUIRED = """\
    tcp-request inspect-delay 10s
    tcp-request content lua.demand_tls
    tcp-request content reject
"""

_POSTGRES_OFFERED = """\
    tcp-request inspect-delay 24d
    tcp-request content reject unless {{ req.len gt 0 }}
    tcp-request content set-var(txn.plain_login) bool(true)
"""

# An engine that declined the SSLRequest would have the client go on in plain.
_PASSING_BACKEND = """\
backend passing-{name}
    balance leastconn
    tcp-response inspect-delay 24d
    tcp-response content reject if {{ res.payload(0,1) -m str N }}
"""

# In HAProxy 3.0, `shutdown sessions` leaves a client hanging if its engine has yet to accept or to answer it,
# unless a filter is at work on the requests. This one's limit is out of any reach, so it does nothing else.
_CLOSABLE = """\
    filter bwlim-in closable default-limit 1g default-period 10ms
    tcp-request content set-bandwidth-limit closable
"""

_BACKEND = """\
backend {name}
    balance leastconn
"""

# The action ends the rules if the login is safe. So a failure of it, or its timeout, ends the session.
_PLAIN_LOGIN = """\
    tcp-response inspect-delay 1m
    tcp-response content accept unless {{ var(txn.plain_login) -m found }} {{ ssl_bc }}
    tcp-response content lua.adapt_login
    tcp-response content reject
"""

# The kernel accepts a connection for a busy engine, but the handshake has to wait for the engine itself.
_AWAIT_HANDSHAKE = """\
    timeout connect 30s
"""

# A dead reader has the fewest connections, and so is tried first. Any other reader will do as well.
_REDISPATCH = """\
    retries 3
    option redispatch 1
    timeout connect 2s
"""

_VERIFIED = " ssl verify required ca-file '{folder}/{authorities}' verifyhost {host}"
# PostgreSQL 17 takes only P-256, and another first choice would cost each login a round trip.
_TO_POSTGRES = " alpn postgresql curves P-256:X25519:P-384:P-521"

# HAProxy takes no descriptor beyond its limit, and ours are as high as there are sub-domains.
_TRIAL = """\
global
    nbthread 1
    fd-hard-limit {files}
    stats socket fd@{control}
frontend trial
    bind abns@{inner} ssl crt '{certificate}'
"""


def render_config(
    listeners: Collection[Listener], keyring: Keyring, folder: Path, control_descriptor: int
) -> str:
    files = 2 * MAX_CONNECTIONS + 2 * len(listeners) + _SPARE_FILES
    common = _COMMON.format(
        files=files, control=control_descriptor, start_paused=_START_PAUSED, postgres_start=_POSTGRES_START
    )
    inner = (_INNER.format(certificate=each, folder=folder, inner=_inner_address()) for each in keyring.shown)
    return "".join([common, *inner, *(_subdomain(listener, keyring, folder) for listener in listeners)])


def render_trial(folder: Path, control_descriptor: int) -> str:
    """Return a configuration that only loads the user's certificate in `folder`."""
    return _TRIAL.format(
        files=MAX_CONNECTIONS,
        control=control_descriptor,
        inner=_inner_address(),
        certificate=folder / USERS_PEM,
    )


def section(listener: Listener) -> str:
    # HAProxy's commands would take a name made of digits for a proxy's number.
    return f"subdomain-{listener.subdomain}"


def server_addresses(listener: Listener, keyring: Keyring, route: Route) -> dict[str, str]:
    """Map each server that the route uses to its address. An engine with TLS is never reached in plain."""
    name, encrypted, found = section(listener), dict(route.tls_addresses), {}
    for number, address in enumerate(route.addresses):
        if address not in encrypted:
            found[f"{name}/plain-{number}"] = address
        elif _encrypts(listener, keyring):
            found[f"{name}/tls-{number}"] = encrypted[address]
            if _passes(listener, keyring):
                found[f"passing-{name}/plain-{number}"] = encrypted[address]
    return found


def _encrypts(listener: Listener, keyring: Keyring) -> bool:
    return bool(listener.offer and keyring.authorities)


def _passes(listener: Listener, keyring: Keyring) -> bool:
    """Tell whether a client's TLS goes through to an engine that has a certificate."""
    return (
        listener.offer == "postgres"
        and _encrypts(listener, keyring)
        and _certificate(listener, keyring) == IDENTITY_PEM
    )


def _certificate(listener: Listener, keyring: Keyring) -> str:
    return keyring.certificate(required=bool(listener.tls))


def _subdomain(listener: Listener, keyring: Keyring, folder: Path) -> str:
    return (_frontend(listener, keyring) + _backends(listener, keyring)).format(
        name=section(listener),
        descriptor=listener.descriptor,
        folder=folder,
        certificate=_certificate(listener, keyring),
        authorities=AUTHORITIES_PEM,
        pool_host=POOL_HOST,
        host=names.engines_host(listener.subdomain.removesuffix(names.READ_SUFFIX)),
    )


def _frontend(listener: Listener, keyring: Keyring) -> str:
    start = listener.tls or listener.offer
    if not start or _certificate(listener, keyring) not in keyring.shown:
        return _REFUSING if listener.tls else _PLAIN
    if start == "direct":
        return _DIRECT_REQUIRED if listener.tls else _DIRECT_OFFERED
    passing = _POSTGRES_PASSING if _passes(listener, keyring) else ""
    return (
        _POSTGRES + passing + _POSTGRES_ENDING + (_POSTGRES_REQUIRED if listener.tls else _POSTGRES_OFFERED)
    )


def _backends(listener: Listener, keyring: Keyring) -> str:
    """Return the template of the backends. They have servers of both kinds, so no route needs a reload."""
    count = servers(listener.subdomain)
    retries = _REDISPATCH if count > 1 else ""
    template = _BACKEND + _CLOSABLE + retries + _servers("plain", count)
    if _encrypts(listener, keyring):
        postgres = listener.offer == "postgres"
        template += _servers("tls", count, _VERIFIED + (_TO_POSTGRES if postgres else ""))
        template += "" if retries else _AWAIT_HANDSHAKE
        template += _PLAIN_LOGIN if postgres and not listener.tls else ""
    if _passes(listener, keyring):
        template += _PASSING_BACKEND + _CLOSABLE + retries + _servers("plain", count)
    return template


def _servers(kind: str, count: int, options: str = "") -> str:
    return "".join(f"    server {kind}-{number} 127.0.0.1:1 disabled{options}\n" for number in range(count))


def _inner_address() -> str:
    """Return a random socket name, since all workers share one namespace of abstract sockets."""
    return f"underway-{secrets.token_hex(8)}"
