"""This module starts Valkey closed, with its passwords on standard input and in no file or argument."""

from collections.abc import Mapping

from underway.drivers.interface import Launch
from underway.drivers.valkey.settings import OWN_DEFAULTS, has_default, needs_restart

APPLICATION_USER = "default"
OPERATOR_USER = "operator"
FOLLOWER_PREFIX = "follower-"
NOBODY = ("127.0.0.1", 0)
"""This is the address of a source that can never answer."""
OUT_OF_REACH = 1000
"""No engine has this many replicas."""
MAX_LAG_S = 2
PING_PERIOD_S = 1

SECRETS = {
    "APPLICATION_PASSWORD": "password",
    "OPERATOR_PASSWORD": "operator-password",
    "REPLICATION_PASSWORD": "replication-password",
}
"""This maps each environment variable that holds a password to its key in the credentials."""

SETTINGS_VARIABLE = "VALKEY_SETTINGS"

_FIXED = {
    "appendonly": "yes",
    "daemonize": "no",
    "min-replicas-max-lag": str(MAX_LAG_S),
    "min-replicas-to-write": str(OUT_OF_REACH),
    "repl-ping-replica-period": str(PING_PERIOD_S),
    "replica-read-only": "yes",
    "replica-serve-stale-data": "no",
}

RESERVED = frozenset(_FIXED) | {
    "aclfile",
    "appenddirname",
    "appendfilename",
    "bind",
    "cluster-enabled",
    "dbfilename",
    "dir",
    "dual-channel-replication-enabled",  # It copies by SYNC, which no follower may use.
    "hz",  # The guard is looked at every `hz` ticks, and a busy engine stretches short ticks.
    "import-mode",
    "include",
    "masterauth",
    "masteruser",
    "min-slaves-max-lag",
    "min-slaves-to-write",
    "port",
    "primaryauth",
    "primaryuser",
    "rename-command",
    "repl-diskless-load",  # It can drop a standby's data before the new copy has arrived.
    "repl-ping-slave-period",
    "replica-ignore-disk-write-errors",
    "replica-ignore-maxmemory",
    "replicaof",
    "requirepass",
    "shutdown-on-sigterm",
    "shutdown-timeout",
    "slave-ignore-maxmemory",
    "slave-read-only",
    "slave-serve-stale-data",
    "slaveof",
    "tls-auth-clients",
    "tls-ca-cert-dir",
    "tls-ca-cert-file",
    "tls-cert-file",
    "tls-client-cert-file",
    "tls-client-key-file",
    "tls-key-file",
    "tls-port",
    "tls-replication",
    "user",
}

_TLS_FILES = {"tls-cert-file": "tls.crt", "tls-key-file": "tls.key", "tls-ca-cert-file": "ca.crt"}
WITHHELD = "-@admin -function|flush -function|restore"

# printf is built into the shell, so the passwords reach no process's arguments. Applications get
# neither the commands that change roles nor those that would erase the stamp without naming it.
# An engine that was killed leaves its half-written copies behind, which would fill the volume in the end.
# Redis 8's image has its modules beside its programs, and only its entrypoint would load them.
_COMMAND = rf"""{{
  quoted() {{
    rest=$1
    while [ -n "$rest" ]; do
      letter=${{rest%"${{rest#?}}"}} rest=${{rest#?}}
      case $letter in
        \\ | \") printf '\\%s' "$letter" ;;
        '
') printf '\\n' ;;
        *) printf %s "$letter" ;;
      esac
    done
  }}
  rm -f temp-*.rdb temp-*.aof
  printf '%s\n' "${SETTINGS_VARIABLE}" \
    "masterauth \"$(quoted "$REPLICATION_PASSWORD")\"" \
    "user {OPERATOR_USER} on \">$(quoted "$OPERATOR_PASSWORD")\" ~* &* +@all" \
    "user {APPLICATION_USER} on \">$(quoted "$APPLICATION_PASSWORD")\" ~* &* +@all {WITHHELD}"
  programs=$(command -v redis-server)
  command -v valkey-server >/dev/null || for module in "${{programs%/bin/*}}"/lib/redis/modules/*.so; do
    case ${SETTINGS_VARIABLE} in *"/${{module##*/}}"*) continue ;; esac
    [ ! -x "$module" ] || printf 'loadmodule "%s"\n' "$module"
  done
}} | "$(command -v valkey-server || echo redis-server)" -"""

_NEW_FOLDER = """\
set -e
[ -e appendonlydir ] || [ -e dump.rdb ] || exit 0
first=set-aside-$(date -u +%Y%m%dT%H%M%SZ)
folder=$first number=1
while [ -e "$folder" ]; do number=$((number + 1)); folder=$first-$number; done
"""

# Hard links take no time, and no room at first. Only the log's last part is ever changed in place, so it
# then gets a copy of its own, of the length that it has now. That may take long, and nobody waits for it.
_SET_ASIDE = f"""\
{_NEW_FOLDER}rm -rf setting-aside
mkdir setting-aside
for name in appendonlydir dump.rdb; do [ ! -e "$name" ] || cp -al "$name" setting-aside/; done
mv setting-aside "$folder"
for log in "$folder"/appendonlydir/*.incr.aof; do
  [ -e "$log" ] || continue
  length=$(wc -c <"$log")
  {{
    head -c "$length" "$log" >"$log.part" && sync "$log.part" && mv "$log.part" "$log" || rm -f "$log.part"
  }} </dev/null >/dev/null 2>&1 &
done
"""

_ERASE = f"""\
{_NEW_FOLDER}mkdir "$folder"
for name in dump.rdb appendonlydir; do [ ! -e "$name" ] || mv "$name" "$folder"/; done
"""


def launch(engine: str, port: int, config: Mapping[str, str], tls_path: str | None) -> Launch:
    settings = OWN_DEFAULTS | dict(sorted(config.items())) | _FIXED
    settings |= {"port": str(port), "masteruser": FOLLOWER_PREFIX + engine}
    if tls_path:
        settings |= {"tls-port": str(port + 1), "tls-auth-clients": "no"}
        settings |= {setting: f"{tls_path}/{name}" for setting, name in _TLS_FILES.items()}
    lines = [f"{key} {_quoted(value)}" for key, value in settings.items()]
    lines.append(f"replicaof {NOBODY[0]} {NOBODY[1]}")
    return Launch(
        command=_COMMAND,
        environment={SETTINGS_VARIABLE: "\n".join(lines)},
        secrets=SECRETS,
        stop_signal="TERM",
        user=999,
        data_path="/data",
        set_aside=_SET_ASIDE,
        erase=_ERASE,
        tls_port=port + 1,
        live_config=frozenset(live_config(config)),
        lasting_config=frozenset(key for key in live_config(config) if not has_default(key)),
    )


def live_config(config: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in config.items() if key not in RESERVED and not needs_restart(key)}


def _quoted(value: str) -> str:
    """Quote any value as one argument. Valkey splits it again for the settings that take several."""
    plain = (
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\x{byte:02x}" for byte in value.encode()
    )
    return f'"{"".join(plain)}"'
