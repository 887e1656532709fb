"""Runs the user's Helm."""

import asyncio
import json
import shutil
from collections.abc import Mapping, Sequence

from underway.api import names
from underway.core import Refused
from underway.kube import POD, Kube


def require_helm() -> None:
    if not shutil.which("helm"):
        raise Refused("helm is not on the PATH; version 3.14 or later is needed")


async def helm(
    arguments: Sequence[str], context: str | None, namespace: str, values: Mapping[str, object] | None = None
) -> None:
    """Its own --timeout is the bound. `values` are on its standard input."""
    place = [f"--namespace={namespace}", *([f"--kube-context={context}"] if context else [])]
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        "helm", *arguments, *place, stdin=pipe, stdout=pipe, stderr=pipe
    )
    _, errors = await process.communicate(json.dumps(values or {}).encode())
    if process.returncode:
        raise Refused(f"helm {arguments[0]} has failed: {' '.join(errors.decode(errors='replace').split())}")


async def hook_failure(kube: Kube) -> str | None:
    """The last words of a hook, of which Helm says only that it has failed."""
    for pod in await kube.list(POD, {names.COMPONENT_LABEL: "hook"}):
        for container in pod.status.container_statuses:
            if (end := container.state.terminated) and end.exit_code and end.message.strip():
                return end.message.strip().splitlines()[-1]
    return None
