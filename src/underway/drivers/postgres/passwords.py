"""This module has the forms in which a server and its volume keep passwords."""

import base64
import hashlib
import hmac
import re
import secrets
import shlex

from underway.drivers.accounts import Accounts
from underway.drivers.passwords import is_random
from underway.drivers.postgres.users import APPLICATION_USER, OPERATOR_USER, REPLICATION_USER

OWN_ROLES = {OPERATOR_USER: "operator-password", REPLICATION_USER: "replication-password"}
"""This maps each of Underway's own roles to the key of its password in the credentials."""
STRETCHED = 4096
_FORM = re.compile(r"SCRAM-SHA-256\$\d+:([A-Za-z0-9+/]{22}==)\$.*")


def verifier(password: str, present: str | None) -> str:
    """Return what the server is to store of an ASCII password. That is `present`, if it is right.

    Stretching slows only the guessing of weak passwords, and clients pay for it at each login.
    """
    if (found := _FORM.fullmatch(present or "")) and present == _salted(password, base64.b64decode(found[1])):
        return present
    return _salted(password, secrets.token_bytes(16))


def _salted(password: str, salt: bytes) -> str:
    iterations = 1 if is_random(password) else STRETCHED
    salted = hashlib.pbkdf2_hmac("sha256", password.encode(), salt, iterations)
    client, server = (hmac.digest(salted, name, "sha256") for name in (b"Client Key", b"Server Key"))
    parts = (base64.b64encode(each).decode() for each in (salt, hashlib.sha256(client).digest(), server))
    return "SCRAM-SHA-256${}:{}${}:{}".format(iterations, *parts)


def passfile_script(file: str, password: str) -> str:
    """Return a script that stores the password for replication. A pod's environment keeps its first one."""
    line = "*:*:*:*:" + re.sub(r"[:\\]", r"\\\g<0>", password)
    return f"umask 077\nprintf '%s\\n' {shlex.quote(line)} >{file}.new\nmv {file}.new {file}\n"


def digests_script(accounts: Accounts) -> str:
    """Return a script that keeps a rotation from being taken for a new Secret at a start.

    The volume lists digests of the passwords that pods have had. A start that finds other passwords sets them
    in the single-user server, which forks a standby's WAL. `underway.passwords` is the digest of all three,
    and is the only one that 0.2.0 writes and reads. The script deletes it if it is outdated, since a pod may
    yet start with either password.
    """
    own = [accounts.own[key] for key in OWN_ROLES.values()]
    pairs = [each.current for each in own], [each.next or each.current for each in own]
    digests = {_digest("".join(f"{each.password}\n" for each in pair)) for pair in pairs}
    latest = {APPLICATION_USER: accounts.users[APPLICATION_USER], **dict(zip(OWN_ROLES, own, strict=True))}
    statements = "".join(
        f'ALTER ROLE "{role}" PASSWORD $underway${(account.next or account.current).password}$underway$\n'
        for role, account in latest.items()
    )
    return f"""\
of_pod=$(printf '%s\\n' "$OPERATOR_PASSWORD" "$PGPASSWORD" | sha256sum | cut -c1-64)
for digest in $of_pod {" ".join(sorted(digests))}; do
  grep -qs "^$digest" underway.own-passwords || echo "$digest  -" >>underway.own-passwords
done
grep -qs ^{_digest(statements)} underway.passwords || rm -f underway.passwords
"""


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
