"""This module keeps a new application password from being taken for a new Secret at an engine's next start.

The volume has digests of its passwords. A start that finds other passwords sets them in the single-user
server, which forks a standby's WAL. `underway.passwords` is the digest of all three, and is the only one that
0.2.0 writes and reads.
"""

import hashlib

from underway.drivers.interface import Credentials

_ROLES = {"app": "password", "operator": "operator-password", "replicator": "replication-password"}


def update_notes(credentials: Credentials) -> str:
    """Return a script that deletes an outdated digest, since a pod may yet start with either password."""
    statements = "".join(
        f'ALTER ROLE "{role}" PASSWORD $underway${credentials[key]}$underway$\n'
        for role, key in _ROLES.items()
    )
    return f"""\
[ -s underway.own-passwords ] ||
  printf '%s\\n' "$OPERATOR_PASSWORD" "$PGPASSWORD" | sha256sum >underway.own-passwords
grep -qs ^{hashlib.sha256(statements.encode()).hexdigest()} underway.passwords || rm -f underway.passwords
"""
