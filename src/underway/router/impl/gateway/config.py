"""This module renders the gateway's configuration. Peers and engines are left to maps, set at run time."""

import socket
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path

from underway.api import names
from underway.core import join_address

MAX_CONNECTIONS = 8000
"""This limit holds in each direction, and a low open-file limit lowers it. Further connections wait."""

SLOTS = range(names.MAX_CLUSTERS)
"""Each peer has a slot, with a server for either direction, so that its sessions can be closed alone."""

OWN_PEM = "own.pem"
AUTHORITIES_PEM = "authorities.pem"
SLOTS_MAP = "slots.map"
"""This map leads from an enrolment to its slot."""
PEERS_MAP = "peers.map"
"""This map leads from an enrolment to the peer's `IP/port`."""
EXITS_MAP = "exits.map"
"""This map leads from an exit's port to `<engine>.<enrolment>.underway`."""
ENTRIES_MAP = "entries.map"
"""This map leads from an engine to its `IP/port`."""
TLS_ENTRIES_MAP = "tls-entries.map"
"""This map leads from an engine whose clients speak first to the `IP/port` where it takes TLS."""
MAPS = (SLOTS_MAP, PEERS_MAP, EXITS_MAP, ENTRIES_MAP, TLS_ENTRIES_MAP)

_SPARE_FILES = 32

# HAProxy has one thread, so that no session is between its check and its server when a command closes them.
# `timeout client` bounds the handshake. Then `timeout tunnel` takes over, at the most that it can be.
# Retries are off, since one could deliver the same bytes twice.
# TLS resumption is off: it saves no round trip, and with OpenSSL 3.0 its tickets cost more than they save.
# The TLS stages end after 6 s of silence: by keepalives when idle, and by `tcp-ut` when not.
# The entry has no `tcp-ut`, which would also end the session of a standby that is loading and not reading.
# A client of TLS speaks at once, so one that is silent for 3 s goes to the plain port.
# The slot is looked up after that wait, in which the peer may have been removed.
_COMMON = """\
global
    nbthread 1
    noreuseport
    fd-hard-limit {files}
    stats socket fd@{control} level admin
    stats timeout 24d
    ssl-default-bind-options ssl-min-ver TLSv1.3 no-tls-tickets
    ssl-default-server-options ssl-min-ver TLSv1.3 no-tls-tickets
    tune.ssl.cachesize 0

defaults
    mode tcp
    maxconn {connections}
    retries 0
    timeout connect 2s
    timeout client 5s
    timeout server 5s
    timeout tunnel 24d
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

frontend entry
    bind {entry} ssl {identity}
    clitcpka-idle 2s
    clitcpka-intvl 1s
    clitcpka-cnt 4
    tcp-request content set-var(txn.to) 'ssl_fc_sni,field(1,.),map({folder}/{entries})'
    tcp-request content set-var(txn.tls) 'ssl_fc_sni,field(1,.),map({folder}/{tls_entries})'
    tcp-request inspect-delay 3s
    acl client_hello req.payload(0,1) -m bin 16
    tcp-request content set-var(txn.to) var(txn.tls) if {{ var(txn.tls) -m found }} client_hello
    tcp-request content set-var(txn.slot) 'ssl_c_s_dn(OU),map({folder}/{slots})'
{forward}
    use_backend entry-%[var(txn.slot)]

frontend exit
{exit_binds}
    tcp-request content set-var(txn.name) 'dst_port,map({folder}/{exits})'
    tcp-request content set-var(txn.slot) 'var(txn.name),field(2,.),map({folder}/{slots})'
    tcp-request content set-var(txn.to) 'var(txn.name),field(2,.),map({folder}/{peers})'
{forward}
    use_backend exit-%[var(txn.slot)]
"""

_FORWARD = """\
    tcp-request content reject unless { var(txn.slot) -m found } { var(txn.to) -m found }
    tcp-request content set-dst var(txn.to),field(1,/)
    tcp-request content set-dst-port var(txn.to),field(2,/)"""

# A server without an address goes where `set-dst` says. HAProxy checks the certificate against the SNI.
_SLOT = """
backend entry-{slot}
    server tunnel 0.0.0.0:0
backend exit-{slot}
    srvtcpka-idle 2s
    srvtcpka-intvl 1s
    srvtcpka-cnt 4
    server tunnel 0.0.0.0:0 ssl {identity} no-ssl-reuse sni var(txn.name) tcp-ut 6s
"""


@dataclass(frozen=True)
class Ports:
    bind: str
    entry: int
    exits: range


def render_config(folder: Path, ports: Ports, control_descriptor: int) -> str:
    identity = f"crt '{folder / OWN_PEM}' ca-file '{folder / AUTHORITIES_PEM}' verify required"
    ip = ip_address(ports.bind)
    if ip.is_unspecified:
        hosts = ["::" if socket.has_dualstack_ipv6() else "0.0.0.0"]
    else:
        hosts = list(dict.fromkeys([str(ip), "127.0.0.1"]))
    return _COMMON.format(
        files=4 * MAX_CONNECTIONS + len(hosts) * len(ports.exits) + _SPARE_FILES,
        control=control_descriptor,
        connections=MAX_CONNECTIONS,
        entry=f"{join_address(hosts[0], ports.entry)} v4v6",
        exit_binds="\n".join(
            f"    bind {join_address(host, ports.exits[0])}-{ports.exits[-1]} v4v6" for host in hosts
        ),
        identity=identity,
        folder=folder,
        slots=SLOTS_MAP,
        peers=PEERS_MAP,
        exits=EXITS_MAP,
        entries=ENTRIES_MAP,
        tls_entries=TLS_ENTRIES_MAP,
        forward=_FORWARD,
    ) + "".join(_SLOT.format(slot=slot, identity=identity) for slot in SLOTS)


def servers(slot: int) -> list[str]:
    return [f"entry-{slot}/tunnel", f"exit-{slot}/tunnel"]
