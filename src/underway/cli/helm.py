"""This module runs the user's Helm, and finds out why a hook has failed, which Helm does not say."""

import asyncio
import contextlib
import json
import shutil
from asyncio.subprocess import PIPE
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import yaml

from underway.api import names
from underway.cli.refusals import CHARTS_OWN, HOOK_CONTAINER, hook_refusal
from underway.core import Refused, Unavailable, alongside
from underway.core.kube import JOB, POD, Kube, Manifest, Pod, pods_of
from underway.core.yaml import write_values
from underway.install import OLDEST_HELM, chart_folder

HELM_RELEASE = "underway"
"""Underway's commands give this name to the Helm release that they make."""

_HOOKS = {names.COMPONENT_LABEL: "hook"}
_POLL_S = 0.5
_REFUSED_LOOKS = 10
"""A refusal must last for this many looks, since a new quota or account refuses for a moment."""
_ANSWER_S = 60
_TERMINATE_S = 10
_DETAIL_CHARACTERS = 160
_Values = Mapping[str, object]


def require_helm() -> None:
    if not shutil.which("helm"):
        raise Refused(f"helm is not on the PATH; version {OLDEST_HELM} or later is needed")


@dataclass(frozen=True)
class Helm:
    """A `Helm` acts in the namespace of `kube`, through the kubeconfig's `context` or the current one."""

    kube: Kube
    context: str | None = None

    async def run(self, *arguments: str, values: _Values | None = None) -> None:
        """Run Helm with `values` on its standard input. Only Helm's own --timeout limits the time."""
        earlier = {pod.name for pod in await self.kube.list(POD, _HOOKS)}
        earlier |= {job.metadata.uid for job in await self.kube.list(JOB, CHARTS_OWN)}
        causes: list[str] = []
        async with alongside(_end_hopeless_hook(self.kube, earlier, causes)):
            try:
                await self._execute(arguments, values)
            except Refused as error:
                cause = next(iter(causes or await _hook_failures(self.kube, earlier)), error)
                raise Refused(f"helm {arguments[0]} has failed: {cause}") from None

    async def deploy(self, release: str, values: _Values, *flags: str) -> None:
        """Install or upgrade a release of the packaged chart."""
        chart = str(chart_folder())
        await self.run("upgrade", "--install", release, chart, "--values=-", *flags, values=values)

    async def ask(self, *arguments: str, values: _Values | None = None) -> str:
        """Run a Helm command that changes nothing, and return its output."""
        try:
            async with asyncio.timeout(_ANSWER_S):
                return await self._execute(arguments, values)
        except TimeoutError:
            raise Unavailable(f"helm {arguments[0]} has not answered in {_ANSWER_S} s") from None
        except Refused as error:
            raise Refused(f"helm {arguments[0]} has failed: {error}") from None

    async def ask_json(self, *arguments: str) -> Any:
        return json.loads(await self.ask(*arguments, "--output=json"))

    async def render(self, release: str, values: _Values, *flags: str) -> list[Manifest]:
        """Return the objects that the packaged chart has with these values."""
        chart = str(chart_folder())
        return _objects(await self.ask("template", release, chart, "--values=-", *flags, values=values))

    async def installed(self, release: str) -> list[Manifest]:
        return _objects(await self.ask("get", "manifest", release))

    async def _execute(self, arguments: Sequence[str], values: _Values | None) -> str:
        command = ["helm", *arguments, f"--namespace={self.kube.namespace}"]
        if self.context:
            command.append(f"--kube-context={self.context}")
        try:
            process = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, stderr=PIPE)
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


def pull_failure(pods: Iterable[Pod]) -> str | None:
    """Describe the first failed pull among these pods, with its remedy. Helm would only time out."""
    for pod in pods:
        own = pod.container(pod.metadata.labels.get(names.COMPONENT_LABEL, ""))
        if own and (waiting := pod.status_of(own.name).pull_failure):
            # The runtime wraps the cause in several layers that repeat the name.
            detail = waiting.message.rpartition('": ')[2][-_DETAIL_CHARACTERS:] or waiting.reason
            return (
                f"node {pod.spec.node_name} cannot pull {own.image} ({detail})."
                " No image of Underway is published: build its Containerfile, push or load the result,"
                " and name it with `underway install --image REPOSITORY[:TAG]`."
                " A private registry needs `imagePullSecrets` in the values"
            )
    return None


def _objects(text: str) -> list[Manifest]:
    return [each for each in yaml.load_all(text, yaml.CSafeLoader) if each]


async def _stop(process: asyncio.subprocess.Process) -> None:
    """Stop Helm, gently at first: a Helm that is killed leaves its release pending, which blocks the next."""
    with contextlib.suppress(ProcessLookupError):
        process.terminate()
        try:
            await asyncio.wait_for(process.wait(), _TERMINATE_S)
        except TimeoutError:
            process.kill()
    await process.wait()


async def _end_hopeless_hook(kube: Kube, earlier: Collection[str], causes: list[str]) -> None:
    """Expire the Job of a hook that cannot run or cannot end, and add the reason to `causes`.

    With the Job's deadline past, Helm fails at once and cleanly, and the hook cannot act later.
    """
    refused_looks = 0
    while True:
        await asyncio.sleep(_POLL_S)
        with contextlib.suppress(Unavailable, Refused):
            for job in await kube.list(JOB, CHARTS_OWN):
                if job.metadata.uid in earlier:
                    continue
                refusal = await hook_refusal(kube, job)
                refused_looks = refused_looks + 1 if refusal else 0
                lasting = refusal if refused_looks >= _REFUSED_LOOKS else None
                if cause := lasting or pull_failure(await pods_of(kube, job)):
                    causes.append(cause)
                    await kube.patch(JOB, job.name, {"spec": {"activeDeadlineSeconds": 1}})
                    return


async def _hook_failures(kube: Kube, earlier: Collection[str]) -> list[str]:
    """Return the last line from each failed hook's pod. Helm itself says only that a hook has failed."""
    return [
        end.message.strip().splitlines()[-1]
        for pod in await kube.list(POD, _HOOKS)
        if pod.name not in earlier
        if (end := pod.exit_of(HOOK_CONTAINER)) and end.exit_code and end.message.strip()
    ]
