"""This module lets a hook look at its own Job: why it was started, and whether a sidecar keeps it open."""

from dataclasses import dataclass

from underway.core.kube import CONFIG_MAP_METADATA, JOB, POD, Kube

_NO_HOOKS = "underway-no-hooks"
_JOB_LABEL = "batch.kubernetes.io/job-name"


@dataclass(frozen=True)
class HookJob:
    kube: Kube
    pod_name: str

    async def started_as_hook(self) -> bool:
        """Tell whether the Job was started for its event, and not applied with all the other manifests.

        The ConfigMap is a hook for after an uninstall, so only a tool that ignores hooks has made it yet.
        """
        return await self.kube.get(CONFIG_MAP_METADATA, _NO_HOOKS) is None

    async def finish(self) -> None:
        """Complete the Job if its pod has an injected sidecar, which would run on after the hook."""
        if (pod := await self.kube.get(POD, self.pod_name)) and pod.spec.containers[1:]:
            nothing_left = {"spec": {"completions": 0, "parallelism": 0}}
            await self.kube.patch(JOB, pod.metadata.labels[_JOB_LABEL], nothing_left)
