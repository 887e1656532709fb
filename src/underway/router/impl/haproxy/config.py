"""This module renders a worker's configuration. It names sub-domains, whose addresses are set at run time."""

import secrets
from collections.abc import Collection
from pathlib import Path

from underway.router.impl.haproxy.limits import MAX_CONNECTIONS
from underway.router.impl.haproxy.listener import Listener
from underway.router.impl.validation import servers

CERTIFICATE = "clients.pem"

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

# `timeout client` bounds the handshake. Then the backend's `timeout tunnel` takes over.
_DIRECT = """
frontend {name}
    bind fd@{descriptor} ssl crt '{certificate}'
    timeout client 10s
    default_backend {name}
"""

# HAProxy cannot begin TLS in mid-connection, so once the client does, it goes on to a second frontend.
# That may be full, and so the wait for its first answer has a bound.
# Before version 17, libpq always cancels in plain. The engine reads nothing after such a request.
_POSTGRES = """
frontend {name}
    bind fd@{descriptor}
    acl gssenc_request req.payload(0,8) -m bin 0000000804d21630
    acl ssl_request req.payload(0,8) -m bin 0000000804d2162f
    acl client_hello req.payload(0,1) -m bin 16
    acl cancel_request req.payload(4,4) -m bin 04d2162e
    tcp-request inspect-delay 10s
    tcp-request content lua.answer_request N if gssenc_request
    tcp-request content lua.answer_request S if ssl_request
    tcp-request content accept if client_hello || cancel_request
    tcp-request content lua.demand_tls
    tcp-request content reject
    use_backend tls-{name} if client_hello
    default_backend {name}
backend tls-{name}
    tcp-response inspect-delay 10s
    tcp-response content reject unless {{ res.len gt 0 }}
    server tls abns@{inner}
frontend tls-{name}
    bind abns@{inner} ssl crt '{certificate}' alpn postgresql
    timeout client 10s
    default_backend {name}
"""

_BACKEND = """\
backend {name}
    balance leastconn
{servers}"""

# A dead reader has the fewest connections, and so is tried first. Any other reader will do as well.
_REDISPATCH = """\
    retries 3
    option redispatch 1
    timeout connect 2s
"""

_LONGEST_IDLE = """\
    timeout tunnel 24d
"""

# HAProxy takes no descriptor beyond its limit, and ours are as high as there are sub-domains.
_TRIAL = """\
global
    nbthread 1
    fd-hard-limit {files}
    stats socket fd@{control}
frontend trial
    bind abns@{inner} ssl crt '{certificate}'
"""


def render_config(listeners: Collection[Listener], certificate: Path | None, control_descriptor: int) -> str:
    files = 2 * MAX_CONNECTIONS + 2 * len(listeners) + _SPARE_FILES
    return _COMMON.format(
        files=files, control=control_descriptor, start_paused=_START_PAUSED, postgres_start=_POSTGRES_START
    ) + "".join(_subdomain(listener, certificate) for listener in listeners)


def render_trial(folder: Path, control_descriptor: int) -> str:
    """Return a configuration that only loads the certificate in `folder`."""
    return _TRIAL.format(
        files=2 * MAX_CONNECTIONS,
        control=control_descriptor,
        inner=_inner_address(),
        certificate=folder / CERTIFICATE,
    )


def _subdomain(listener: Listener, certificate: Path | None) -> str:
    if not listener.tls:
        template = _PLAIN + _BACKEND
    elif certificate is None:
        template = _REFUSING + _BACKEND
    else:
        template = {"direct": _DIRECT, "postgres": _POSTGRES}[listener.tls] + _BACKEND + _LONGEST_IDLE
    if servers(listener.subdomain) > 1:
        template += _REDISPATCH
    return template.format(
        name=section(listener),
        servers="".join(f"    server {each} 127.0.0.1:1 disabled\n" for each in server_names(listener)),
        descriptor=listener.descriptor,
        certificate=certificate,
        inner=_inner_address(),
    )


def _inner_address() -> str:
    """Return a random socket name, since all workers share one namespace of abstract sockets."""
    return f"underway-{secrets.token_hex(8)}"


def server_names(listener: Listener) -> list[str]:
    return [f"engine-{number}" for number in range(servers(listener.subdomain))]


def section(listener: Listener) -> str:
    # HAProxy's commands would take a name made of digits for a proxy's number.
    return f"subdomain-{listener.subdomain}"
