"""A worker's configuration. It names the sub-domains; their addresses are set at run time."""

from collections.abc import Collection
from pathlib import Path

from underway.router.impl.haproxy.limits import MAX_CONNECTIONS
from underway.router.impl.haproxy.listener import Listener

_START_PAUSED = Path(__file__).with_name("start_paused.lua")
_SPARE_FILES = 32

# One thread, so that no session is between two threads when a command closes them all.
# `fd-hard-limit` rather than `maxconn`, so that HAProxy also fits itself to a lower open-file limit.
# No client or server timeout: keepalives find dead peers, and idle ones may stay for ever.
# No retries: one could deliver a closed session's request to the next engine.
_COMMON = """\
global
    nbthread 1
    fd-hard-limit {files}
    stats socket fd@{control} level admin
    stats timeout 24d
    lua-load '{start_paused}'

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

_SUBDOMAIN = """
frontend {name}
    bind fd@{descriptor}
    default_backend {name}
backend {name}
    server active 127.0.0.1:1 disabled
"""


def render_config(listeners: Collection[Listener], control_descriptor: int) -> str:
    files = 2 * MAX_CONNECTIONS + len(listeners) + _SPARE_FILES
    return _COMMON.format(files=files, control=control_descriptor, start_paused=_START_PAUSED) + "".join(
        _SUBDOMAIN.format(name=section(listener), descriptor=listener.descriptor) for listener in listeners
    )


def section(listener: Listener) -> str:
    # HAProxy's commands would take a name made of digits for a proxy's number.
    return f"subdomain-{listener.subdomain}"
