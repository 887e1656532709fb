"""This module writes the files from which one sub-domain's PgBouncer runs."""

from dataclasses import dataclass, field
from pathlib import Path

from underway.core import Unavailable
from underway.drivers.postgres.pooling import LOOKUP_DATABASE, LOOKUP_FUNCTION, lookup_login
from underway.router.impl.certificates import Pem

POOL_HOST = "127.0.0.77"
"""PgBouncer dials HAProxy at this address. No client can, so HAProxy tells the two apart by it."""
MAX_CLIENTS = 10_000

# HAProxy checks the engine's certificate and follows the route, so PgBouncer's own target never changes.
# A login may wait for a hold, which lasts up to 30 s.
# After a login has failed, clients are turned away until one succeeds. `min_pool_size` has one tried at once.
# No client is asked for a certificate, but without a `ca_file` PgBouncer would need the system's.
# JDBC sends extra_float_digits, whose default has been exact since version 12. Other settings are refused.
_CONFIG = """\
[databases]
underway_lookup = {target} dbname={lookup_database} pool_size=2
* = {target}

[pgbouncer]
pool_mode = transaction
default_pool_size = {size}
min_pool_size = 1
max_db_connections = {size}
max_client_conn = {clients}
max_prepared_statements = 200
ignore_startup_parameters = extra_float_digits
auth_type = scram-sha-256
auth_file = {folder}/users.txt
auth_dbname = underway_lookup
auth_query = SELECT * FROM {lookup_function}($1)
client_tls_sslmode = {sslmode}
client_tls_ca_file = {certificate}
client_tls_cert_file = {certificate}
client_tls_key_file = {certificate}
server_tls_sslmode = disable
server_connect_timeout = 35
server_login_retry = 0.1
server_idle_timeout = 60
autodb_idle_timeout = 60
tcp_keepidle = 30
tcp_keepintvl = 10
tcp_keepcnt = 3
log_connections = 0
log_disconnections = 0
log_stats = 0
"""


@dataclass(frozen=True)
class Config:
    port: int
    """HAProxy takes the sub-domain's clients on this port."""
    size: int
    key: str = field(repr=False)
    certificate: Pem | None
    requires_tls: bool

    def write(self, folder: Path) -> Path:
        """Write the files, and return the one that names the others."""
        login, file = lookup_login(self.key), folder / "pgbouncer.ini"
        text = _CONFIG.format(
            target=f"host={POOL_HOST} port={self.port} auth_user={login}",
            lookup_database=LOOKUP_DATABASE,
            lookup_function=LOOKUP_FUNCTION,
            size=self.size,
            clients=MAX_CLIENTS,
            folder=folder,
            sslmode="require" if self.requires_tls else "allow" if self.certificate else "disable",
            certificate=folder / "shown.pem" if self.certificate else "",
        )
        password = self.key.replace('"', '""')
        try:
            folder.mkdir(0o700, exist_ok=True)
            (folder / "users.txt").write_text(f'"{login}" "{password}"\n')
            file.write_text(text)
        except OSError as error:
            raise Unavailable(f"cannot write {file}: {error.strerror}") from error
        if self.certificate:
            self.certificate.write(folder / "shown.pem")
        return file
