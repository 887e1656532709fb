"""This module runs the user's Helm."""

import asyncio
import contextlib
import shutil
from collections.abc import Collection, Mapping, Sequence

from underway.api import names
from underway.core import Refused, Unavailable
from underway.core.kube import JOB, POD, Kube
from underway.core.yaml import write_values
from underway.install import OLDEST_HELM, pull_failure

HELM_RELEASE = "underway"
"""Underway's commands give this name to the Helm release that they make."""

_HOOKS = {names.COMPONENT_LABEL: "hook"}
_POLL_S = 0.5
_ANSWER_S = 60
_LAST_WORDS_S = 10


def require_helm() -> None:
    if not shutil.which("helm"):
        raise Refused(f"helm is not on the PATH; version {OLDEST_HELM} or later is needed")


async def helm(
    arguments: Sequence[str], context: str | None, kube: Kube, values: Mapping[str, object] | None = None
) -> None:
    """Run Helm with `values` on its standard input. Only Helm's own --timeout limits the time."""
    earlier = {pod.name for pod in await kube.list(POD, _HOOKS)}
    unpulled: list[str] = []
    watch = asyncio.create_task(_end_hook_without_image(kube, earlier, unpulled))
    try:
        await _run([*arguments, *_place(context, kube)], values)
    except Refused as error:
        cause = next(iter(unpulled or await _hook_failures(kube, earlier)), error)
        raise Refused(f"helm {arguments[0]} has failed: {cause}") from None
    finally:
        watch.cancel()
        await asyncio.wait([watch])


async def ask_helm(
    arguments: Sequence[str], context: str | None, kube: Kube, values: Mapping[str, object] | None = None
) -> str:
    """Run a Helm command that changes nothing, and return its output."""
    try:
        async with asyncio.timeout(_ANSWER_S):
            return await _run([*arguments, *_place(context, kube)], values)
    except TimeoutError:
        raise Unavailable(f"helm {arguments[0]} has not answered in {_ANSWER_S} s") from None
    except Refused as error:
        raise Refused(f"helm {arguments[0]} has failed: {error}") from None


def _place(context: str | None, kube: Kube) -> list[str]:
    return [f"--namespace={kube.namespace}", *([f"--kube-context={context}"] if context else [])]


async def _run(arguments: Sequence[str], values: Mapping[str, object] | None) -> str:
    pipe = asyncio.subprocess.PIPE
    try:
        process = await asyncio.create_subprocess_exec(
            "helm", *arguments, stdin=pipe, stdout=pipe, stderr=pipe
        )
    except OSError as error:
        raise Refused(f"cannot run it: {error.strerror}") from None
    try:
        output, errors = await process.communicate(write_values(values or {}).encode())
    finally:
        if process.returncode is None:
            await _stop(process)
    if process.returncode:
        raise Refused(" ".join(errors.decode(errors="replace").split()))
    return output.decode(errors="replace")


async def _stop(process: asyncio.subprocess.Process) -> None:
    """Stop Helm, gently at first: a Helm that is killed leaves its release pending, which blocks the next."""
    with contextlib.suppress(ProcessLookupError):
        process.terminate()
        try:
            await asyncio.wait_for(process.wait(), _LAST_WORDS_S)
        except TimeoutError:
            process.kill()
    await process.wait()


async def _end_hook_without_image(kube: Kube, earlier: Collection[str], causes: list[str]) -> None:
    """Expire the Job of a hook whose image cannot be pulled, and add the reason to `causes`.

    With the Job's deadline past, Helm fails at once and cleanly, and the hook cannot act later.
    """
    while True:
        await asyncio.sleep(_POLL_S)
        with contextlib.suppress(Unavailable, Refused):
            for pod in await kube.list(POD, _HOOKS):
                if pod.name not in earlier and (cause := pull_failure([pod])):
                    causes.append(cause)
                    job = pod.metadata.labels["batch.kubernetes.io/job-name"]
                    await kube.patch(JOB, job, {"spec": {"activeDeadlineSeconds": 1}})
                    return


async def _hook_failures(kube: Kube, earlier: Collection[str]) -> list[str]:
    """Return the last line from each failed hook's pod. Helm itself says only that a hook has failed."""
    return [
        end.message.strip().splitlines()[-1]
        for pod in await kube.list(POD, _HOOKS)
        if pod.name not in earlier
        for container in pod.status.container_statuses
        if (end := container.state.terminated) and end.exit_code and end.message.strip()
    ]
