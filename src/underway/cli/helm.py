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
    arguments: Sequence[str], context: str | None, kube: Kube, values: Mapping[str, object] | None = None
) -> None:
    """Its own --timeout is the bound. `values` are on its standard input."""
    place = [f"--namespace={kube.namespace}", *([f"--kube-context={context}"] if context else [])]
    earlier, pipe = await _hook_failures(kube), asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        "helm", *arguments, *place, stdin=pipe, stdout=pipe, stderr=pipe
    )
    try:
        _, errors = await process.communicate(json.dumps(values or {}).encode())
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    if process.returncode:
        causes = (cause for pod, cause in (await _hook_failures(kube)).items() if pod not in earlier)
        cause = next(causes, " ".join(errors.decode(errors="replace").split()))
        raise Refused(f"helm {arguments[0]} has failed: {cause}")


async def _hook_failures(kube: Kube) -> dict[str, str]:
    """The last words of each hook's pod, of which Helm says only that it has failed."""
    return {
        pod.name: end.message.strip().splitlines()[-1]
        for pod in await kube.list(POD, {names.COMPONENT_LABEL: "hook"})
        for container in pod.status.container_statuses
        if (end := container.state.terminated) and end.exit_code and end.message.strip()
    }
