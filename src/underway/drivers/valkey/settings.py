"""This module knows which settings a running engine takes, and what their defaults are."""

from collections.abc import Mapping

OWN_DEFAULTS = {"appendfsync": "everysec", "save": "", "repl-diskless-sync-delay": "0"}
"""An engine is launched with these in place of the server's."""
LAZY_FREEING = {"lazyfree-lazy-expire": "yes", "lazyfree-lazy-eviction": "yes"}
"""Valkey has these on. Without them, Redis stops every client while it frees the rows of a cut load."""

BUFFER_LIMITS = "client-output-buffer-limit"
CLIENT_LIMIT = "maxmemory-clients"

SERVER_DEFAULTS = {
    "acllog-max-len": "128",
    "active-defrag-cycle-max": "25",
    "active-defrag-cycle-min": "1",
    "active-defrag-ignore-bytes": "104857600",
    "active-defrag-threshold-lower": "10",
    "active-defrag-threshold-upper": "100",
    "active-expire-effort": "1",
    "activedefrag": "no",
    "activerehashing": "yes",
    "aof-use-rdb-preamble": "yes",
    "auto-aof-rewrite-min-size": "67108864",
    "auto-aof-rewrite-percentage": "100",
    "busy-reply-threshold": "5000",
    BUFFER_LIMITS: "normal 0 0 0 slave 268435456 67108864 60 pubsub 33554432 8388608 60",
    "client-query-buffer-limit": "1073741824",
    "hash-max-listpack-entries": "512",
    "hash-max-listpack-value": "64",
    "latency-monitor-threshold": "0",
    "latency-tracking": "yes",
    "lfu-decay-time": "1",
    "lfu-log-factor": "10",
    "list-compress-depth": "0",
    "list-max-listpack-size": "-2",
    "loglevel": "notice",
    "maxclients": "10000",
    "maxmemory": "0",
    CLIENT_LIMIT: "0",
    "maxmemory-eviction-tenacity": "10",
    "maxmemory-policy": "noeviction",
    "maxmemory-samples": "5",
    "no-appendfsync-on-rewrite": "no",
    "notify-keyspace-events": "",
    "proto-max-bulk-len": "536870912",
    "rdbcompression": "yes",
    "repl-backlog-ttl": "3600",
    "repl-diskless-sync": "yes",
    "repl-timeout": "60",
    "set-max-intset-entries": "512",
    "slowlog-log-slower-than": "10000",
    "slowlog-max-len": "128",
    "stop-writes-on-bgsave-error": "yes",
    "stream-node-max-bytes": "4096",
    "stream-node-max-entries": "100",
    "tcp-keepalive": "300",
    "timeout": "0",
    "tracking-table-max-keys": "1000000",
    "zset-max-listpack-entries": "128",
    "zset-max-listpack-value": "64",
}
"""Every version of Valkey and Redis has these defaults."""

_ALIASES = {
    "commandlog-execution-slower-than": "slowlog-log-slower-than",
    "commandlog-slow-execution-max-len": "slowlog-max-len",
    "lua-time-limit": "busy-reply-threshold",
}

_AT_START = frozenset(
    (
        # CONFIG SET refuses these, in at least one version.
        "always-show-logo",
        "cluster-config-file",
        "cluster-databases",
        "cluster-port",
        "databases",
        "disable-thp",
        "enable-debug-command",
        "enable-module-command",
        "enable-protected-configs",
        "hash-seed",
        "io-threads",
        "io-threads-do-reads",
        "loadmodule",
        "logfile",
        "mptcp",
        "pidfile",
        "rdbchecksum",
        "repl-mptcp",
        "set-proc-title",
        "socket-mark-id",
        "supervised",
        "tcp-backlog",
        # The server passes over a failure of these when it starts, and CONFIG SET does not.
        "oom-score-adj",
        "oom-score-adj-values",
        # Redis takes these only to turn them off.
        "cluster-slot-stats-enabled",
        "key-memory-histograms",
        # These matter while the data loads, which is before the agent could set them.
        "aof-load-corrupt-tail-max-size",
        "aof-load-truncated",
        "rdb-version-check",
        # Valkey passes over these in a file, and has no such settings.
        "dynamic-hz",
        "list-max-ziplist-entries",
        "list-max-ziplist-value",
        "lua-replicate-commands",
    )
)
_FAMILIES_AT_START = "rdma-", "syslog-", "tls-", "unixsocket"
_OF_REDIS_MODULES = "bf-", "cf-", "search-", "ts-"
"""Any other module's settings have a dot after the module's name."""


def needs_restart(name: str) -> bool:
    of_module = "." in name or name.startswith(_OF_REDIS_MODULES)
    return name in _AT_START or of_module or name.startswith(_FAMILIES_AT_START) or name.endswith("cpulist")


def main_name(name: str) -> str:
    """Return the name under which a setting of several names has its default here."""
    return _ALIASES.get(name) or name.replace("ziplist", "listpack")


def has_default(name: str) -> bool:
    return any(main_name(name) in known for known in (SERVER_DEFAULTS, OWN_DEFAULTS, LAZY_FREEING))


def with_defaults(config: Mapping[str, str], defaults: Mapping[str, str]) -> dict[str, str]:
    """Return every setting that is to be in force, so that none depends on what was set before."""
    given = {main_name(name) for name in config}
    wanted = {name: value for name, value in defaults.items() if name not in given} | dict(config)
    if BUFFER_LIMITS in wanted:
        # A value may leave out some classes of clients. The last word on each class counts.
        wanted[BUFFER_LIMITS] = f"{SERVER_DEFAULTS[BUFFER_LIMITS]} {wanted[BUFFER_LIMITS]}"
    return wanted
