"""This module lets the routers' pools look up what a client's password must match, and no more."""

import shlex

import msgspec
from psycopg import sql

from underway.drivers.accounts import Accounts
from underway.drivers.postgres.connection import Client
from underway.drivers.postgres.passwords import OWN_ROLES, verifier
from underway.drivers.postgres.pooling import LOOKUP_DATABASE, LOOKUP_FUNCTION, LOOKUP_GROUP, lookup_login

_PASSWORDS = "pool-passwords"
_NEVER_POOLED = ", ".join(f"'{role}'" for role in OWN_ROLES)
# pg_dump leaves out an extension's members, and the rights that they had when they joined it.
_LOOKUP = f"""
DO $$ BEGIN CREATE ROLE {LOOKUP_GROUP}; EXCEPTION WHEN duplicate_object THEN END $$;
GRANT CONNECT ON DATABASE {LOOKUP_DATABASE} TO {LOOKUP_GROUP};
CREATE SCHEMA {LOOKUP_GROUP};
CREATE FUNCTION {LOOKUP_FUNCTION}(login name) RETURNS TABLE (login name, secret text)
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
  SELECT rolname, coalesce(pg_read_file(file, true)::json ->> rolname::text, rolpassword)
  FROM pg_authid, regexp_replace(current_setting('hba_file'), '[^/]*$', '{_PASSWORDS}') AS file
  WHERE rolname = login AND rolcanlogin AND rolpassword IS NOT NULL AND (rolvaliduntil < now()) IS NOT TRUE
    AND rolname NOT IN ({_NEVER_POOLED}) AND NOT starts_with(rolname, '{LOOKUP_GROUP}')
$$;
REVOKE ALL ON FUNCTION {LOOKUP_FUNCTION} FROM PUBLIC;
GRANT USAGE ON SCHEMA {LOOKUP_GROUP} TO {LOOKUP_GROUP};
GRANT EXECUTE ON FUNCTION {LOOKUP_FUNCTION} TO {LOOKUP_GROUP};
ALTER EXTENSION plpgsql ADD SCHEMA {LOOKUP_GROUP};
ALTER EXTENSION plpgsql ADD FUNCTION {LOOKUP_FUNCTION}
"""


async def keep_lookups(client: Client, accounts: Accounts) -> None:
    """Keep a login for each of the routers' keys, and drop any other, as one that a dump has brought."""
    wanted = {lookup_login(key): key for key in accounts.router_keys}
    present: dict[str, str | None] = dict(
        await client.query(
            "SELECT rolname, substr(rolpassword, 1, 200) FROM pg_authid WHERE starts_with(rolname, {})",
            f"{LOOKUP_GROUP}_",
        )
    )
    if wanted and await client.query("SELECT 1 WHERE to_regnamespace({}) IS NULL", LOOKUP_GROUP):
        await client.query(_LOOKUP)
    for login, key in wanted.items():
        role = sql.Identifier(login)
        if login not in present:
            await client.query("CREATE ROLE {}", role)
        text = f"GRANT {LOOKUP_GROUP} TO {{}}; ALTER ROLE {{}} LOGIN PASSWORD {{}}"
        await client.secretly(text, role, role, verifier(key, present.get(login)))
    for login in present.keys() - wanted.keys():
        await client.query("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = {}", login)
        # Dropping it would fail if it owned anything, and so hold up every password.
        await client.query("DROP OWNED BY {0}; DROP ROLE {0}", sql.Identifier(login))


def passwords_script(run: str, accounts: Accounts) -> str:
    """Return a script that keeps the passwords themselves for the lookup, where a pool needs them.

    A pool logs in with what a client's SCRAM has shown it. That is no use where the server asks for the
    password itself, as it does when routers show a certificate of the user's own.
    """
    file = f"{run}/{_PASSWORDS}"
    if not (accounts.reencrypted and accounts.router):
        return f"rm -f {file}\n"
    logins = (each for account in accounts.users.values() for each in reversed(account.accepted))
    passwords = msgspec.json.encode({each.username: each.password for each in logins}).decode()
    return f"umask 077\nprintf %s {shlex.quote(passwords)} >{file}.new\nmv {file}.new {file}\n"
