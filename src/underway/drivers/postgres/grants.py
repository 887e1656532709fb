"""This module gives a database's readers and writers their rights, on what is made later too.

PostgreSQL's own pg_read_all_data is not used, since it also reads the catalogs that hold passwords.
"""

from typing import Literal

from psycopg import sql

from underway.drivers.postgres.connection import Client
from underway.drivers.postgres.users import group

_GRANT_S = 60.0
_RIGHTS = {"read": ("SELECT", "SELECT"), "write": ("SELECT, INSERT, UPDATE, DELETE", "SELECT, USAGE, UPDATE")}
"""Each has the rights on tables, and those on sequences."""
# What the owner or an administrator makes is covered at once, and what other roles make by the next pass.
# That also takes back what the defaults have given on an extension's tables.
_MISSING = """
WITH given AS (
  SELECT oid AS grantee, quote_ident(rolname) AS name, {}::text AS on_tables, {}::text AS on_sequences
  FROM pg_roles WHERE rolname = {}
), schemas AS (SELECT oid FROM pg_namespace WHERE nspname !~ '^pg_' AND nspname <> 'information_schema')
SELECT format('ALTER DEFAULT PRIVILEGES FOR ROLE %s GRANT %s ON %s TO %s',
  maker::regrole, rights, kinds, name)
FROM given,
  LATERAL (VALUES ('r', 'TABLES', on_tables), ('S', 'SEQUENCES', on_sequences), ('n', 'SCHEMAS', 'USAGE'))
  AS each (letter, kinds, rights),
  (SELECT datdba FROM pg_database WHERE datname = current_database()
   UNION SELECT to_regrole(current_user)::oid) AS makers (maker)
WHERE NOT EXISTS (
  SELECT FROM pg_default_acl, aclexplode(defaclacl) AS acl
  WHERE defaclrole = maker AND defaclnamespace = 0 AND defaclobjtype::text = letter
    AND acl.grantee = given.grantee)
UNION ALL
SELECT format('GRANT USAGE ON SCHEMA %s TO %s', schemas.oid::regnamespace, name) FROM given, schemas
WHERE NOT has_schema_privilege(grantee, schemas.oid, 'USAGE')
UNION ALL
SELECT format('GRANT %s ON %s %s TO %s', rights, kind, pg_class.oid::regclass, name)
FROM given, pg_class JOIN schemas ON schemas.oid = relnamespace, LATERAL (
  SELECT 'SEQUENCE', on_sequences WHERE relkind = 'S'
  UNION ALL SELECT 'TABLE', on_tables WHERE relkind IN ('r', 'p', 'v', 'm', 'f')) AS each (kind, rights)
WHERE NOT EXISTS (SELECT FROM aclexplode(relacl) AS acl WHERE acl.grantee = given.grantee)
  AND NOT EXISTS (
    SELECT FROM pg_depend WHERE (classid, objid, deptype) = ('pg_class'::regclass, pg_class.oid, 'e'))
UNION ALL
SELECT DISTINCT format('REVOKE ALL ON %s FROM %s', pg_class.oid::regclass, name)
FROM given, pg_depend JOIN pg_class ON (classid, objid, deptype) = ('pg_class'::regclass, pg_class.oid, 'e'),
  aclexplode(relacl) AS acl
WHERE acl.grantee = given.grantee
"""


async def grant(client: Client, database: str, right: Literal["read", "write"]) -> None:
    """Grant what is missing. Each statement commits by itself, so that no migration waits for long."""
    await client.query("SET lock_timeout = '2s'")
    for (statement,) in await client.query(
        _MISSING, *_RIGHTS[right], group(right, database), within_s=_GRANT_S
    ):
        await client.query("{}", sql.SQL(statement), within_s=_GRANT_S)
