"""This module implements `underway shell`.

The client runs in a pod of its own, from the sub-domain's image. So the laptop needs no client of the right
version, no password leaves the cluster, and a large result cannot take an engine's memory.
"""

import asyncio
import contextlib
import secrets
import shutil
import signal
import sys
from collections.abc import AsyncIterator
from typing import Annotated

from cyclopts import Parameter

from underway.api import SUBDOMAIN, Subdomain, names
from underway.cli.client_tls import tls_secret
from underway.cli.connect import declared_user
from underway.cli.installation import installation
from underway.cli.options import DEFAULTS, Options
from underway.core import Refused, Unavailable
from underway.core.kube import (
    POD,
    SECRET,
    Kube,
    Manifest,
    confined,
    own_of_agent,
    own_pod,
    secret_variables,
    variables,
)
from underway.drivers import all_drivers, capable
from underway.drivers.capabilities import Client, Endpoint

_CONTAINER = "shell"
_AUTHORITY = "/etc/underway"
_START_S = 180
_LONGEST_S = 24 * 3600
"""A pod ends by itself after this long, should the command be killed."""


async def shell(
    subdomain: str,
    /,
    *arguments: Annotated[str, Parameter(allow_leading_hyphen=True)],
    user: str | None = None,
    admin: Annotated[bool, Parameter(negative=())] = False,
    program: str | None = None,
    options: Options = DEFAULTS,
) -> None:
    """Run psql or valkey-cli on the active. It needs only kubectl here, and ends with the client's exit code.

    Example: `underway shell s1 --user analyst`
    Example: `underway shell s1 --admin -- -d reports -c "VACUUM"`
    Example: `underway shell s1 --admin --program pg_dumpall`

    Args:
        subdomain: The sub-domain.
        arguments: What follows -- goes to the client, which sees your standard input and none of your files.
        user: Log in as this declared user, in place of the applications' own.
        admin: Log in as the administrator, who may do everything.
        program: Run this program of PostgreSQL's image in place of psql, with the same login.
    """
    if admin and user:
        raise Refused("give either --user or --admin")
    if (kubectl := shutil.which("kubectl")) is None:
        raise Refused("kubectl is not on the PATH, and `shell` needs it for the terminal")
    async with installation(options) as underway:
        kube, found = underway.kube, await underway.subdomain(subdomain)
        client, password = await _client(kube, found, user, admin)
        async with _started(kube, await _pod(kube, found, client, password)) as pod:
            where = ["-n", kube.namespace, *(["--context", options.context] if options.context else ())]
            terminal = "-it" if sys.stdin.isatty() and sys.stdout.isatty() else "-i"
            command = [program] if program else client.command
            running = await asyncio.create_subprocess_exec(
                kubectl,
                *where,
                "exec",
                "--quiet",
                terminal,
                pod,
                "-c",
                _CONTAINER,
                "--",
                *command,
                *arguments,
            )
            for ending in signal.SIGTERM, signal.SIGHUP:
                asyncio.get_running_loop().add_signal_handler(ending, running.terminate)
            code = await running.wait()
    if code:
        sys.exit(code)


async def _client(
    kube: Kube, subdomain: Subdomain, user: str | None, admin: bool
) -> tuple[Client, list[Manifest]]:
    """Return how to run the client, and the variable that gives it its password."""
    name, spec = subdomain.name, subdomain.spec
    driver, rules = all_drivers()[spec.driver], capable(lambda each: each.users, spec.driver, "shell")
    secret, database = names.credentials_name(name), rules.database
    if user not in (None, driver.username):
        declared = declared_user(subdomain, user or "")
        secret = declared.secret or names.user_secret(name, declared.name)
        database = next(iter(declared.databases), database)
    if admin:
        username, key = rules.administrator
    elif found := await kube.get(SECRET, secret):
        username, key = found.data.get("username", b"").decode() or user or driver.username, "password"
    else:
        raise Unavailable(f"Secret {secret} is missing; see `underway status`")
    host, tls = names.service_hosts(name, kube.namespace)[0], spec.internal_tls or spec.client_tls
    ours = not (spec.client_tls and await tls_secret(kube))
    endpoint = Endpoint(host, driver.port(spec), username, "", database, tls)
    client = rules.client(endpoint, f"{_AUTHORITY}/{names.AUTHORITY_ENTRY}" if ours else None)
    return client, secret_variables(secret, {client.password_variable: key})


async def _pod(kube: Kube, subdomain: Subdomain, client: Client, password: list[Manifest]) -> Manifest:
    own = await own_of_agent(kube)
    container = {
        "name": _CONTAINER,
        "image": subdomain.spec.image,
        "command": ["sleep", str(_LONGEST_S)],
        "env": variables({"HOME": "/dev/shm", **client.environment}) + password,
        "resources": {"requests": {"cpu": "50m", "memory": "100Mi"}},
        "securityContext": confined(),
        "volumeMounts": [{"name": "authority", "mountPath": _AUTHORITY, "readOnly": True}],
    }
    authority = {
        "secretName": names.credentials_name(subdomain.name),
        "items": [{"key": names.AUTHORITY_ENTRY, "path": names.AUTHORITY_ENTRY}],
    }
    spec: Manifest = own_pod(container) | {
        "restartPolicy": "Never",
        "volumes": [{"name": "authority", "secret": authority}],
    }
    spec["securityContext"] |= own.ids_for_any_image
    pod = own.without_secrets().fitted({"labels": {names.COMPONENT_LABEL: _CONTAINER}}, spec, ends=True)
    pod["metadata"] |= {
        "name": f"underway-shell-{subdomain.name}-{secrets.token_hex(3)}",
        "ownerReferences": [SUBDOMAIN.reference(subdomain)],
    }
    return pod


@contextlib.asynccontextmanager
async def _started(kube: Kube, manifest: Manifest) -> AsyncIterator[str]:
    pod = await kube.create(POD, manifest)
    try:
        deadline = asyncio.get_running_loop().time() + _START_S
        while not pod.ready:
            failure = next(filter(None, (each.pull_failure for each in pod.status.container_statuses)), None)
            if failure or pod.ended or asyncio.get_running_loop().time() > deadline:
                why = failure.message if failure else pod.unscheduled or f"it is {pod.status.phase}"
                raise Unavailable(f"the shell's pod does not start: {why}")
            await asyncio.sleep(0.1)
            pod = await kube.get(POD, pod.name) or pod
        yield pod.name
    finally:
        with contextlib.suppress(Unavailable, Refused):
            await kube.delete(POD, pod, grace_s=1)
