"""This module tells an operator how the pods that it makes must look in its cluster."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from underway.api import OwnPodSettings, names, with_default_requests
from underway.core.errors import Unavailable
from underway.core.kube.fitting import fitted, with_pull_secrets, without_injection
from underway.core.kube.interface import Kube, Manifest
from underway.core.kube.pods import POD, Container, Pod

SETTINGS_VARIABLE = "POD_SETTINGS"

_OWN_USER = 65532
"""Underway's image runs as this user."""
_OWN_CONTAINERS = "masters", "agent", "role"


@dataclass(frozen=True)
class Own:
    """This is what an operator's own pod says of the others."""

    container: Container
    settings: OwnPodSettings = field(default_factory=OwnPodSettings)
    ids: Mapping[str, int] = field(default_factory=dict)
    """The operator runs with these ids in place of its image's, since the cluster or the values say so."""

    @classmethod
    def of(cls, pod: Pod, settings: OwnPodSettings) -> "Own":
        """Find our container by its name, since an injected one may come first."""
        container = next(each for each in pod.spec.containers if each.name in _OWN_CONTAINERS)
        ids = {key: value for key, value in pod.ids_of(container.name).items() if value != _OWN_USER}
        return cls(container, settings, ids if "runAsUser" in ids else {})

    @property
    def ids_for_any_image(self) -> dict[str, int]:
        """A pod needs these if its image is not ours, and so may be one that would run as root."""
        return dict(self.ids) or dict.fromkeys(names.ID_FIELDS[:2], _OWN_USER)

    def without_secrets(self) -> "Own":
        """Return the settings for a pod that may not have, or cannot reach, our Secrets and volumes."""
        pod = self.settings.pod
        literals = tuple(each for each in pod.env or () if each.value_from is None)
        pod = replace(pod, env=literals, sidecars=None, volumes=None, volume_mounts=None)
        return Own(self.container, replace(self.settings, pod=pod), self.ids)

    def fitted(self, about: Manifest, spec: Manifest, *, ends: bool) -> Manifest:
        """Return a pod's template with the operators' settings. Its own requests are only defaults."""
        main, *others = spec["containers"]
        given, own = msgspec.to_builtins(self.settings.resources), main.get("resources", {})
        resources = with_default_requests(given, defaults=own.get("requests", {})) if given else own
        template = {
            "metadata": about,
            "spec": spec | {"containers": [main | {"resources": resources}, *others]},
        }
        template = fitted(without_injection(template) if ends else template, self.settings.pod, ends=ends)
        return with_pull_secrets(template, self.settings.image_pull_secrets)


def settings_from_environment() -> OwnPodSettings:
    return msgspec.json.decode(os.environ.get(SETTINGS_VARIABLE, "{}"), type=OwnPodSettings)


async def own_of_agent(kube: Kube) -> Own:
    """Return what the agent's pod says of the others, for a command that makes a pod."""
    for manifest in await kube.manifests(POD, {names.COMPONENT_LABEL: "agent"}, 1):
        told = (each for container in manifest["spec"]["containers"] for each in container.get("env", ()))
        text = next((each["value"] for each in told if each["name"] == SETTINGS_VARIABLE), "{}")
        settings = msgspec.json.decode(text.replace("$$", "$"), type=OwnPodSettings)
        return Own.of(msgspec.convert(manifest, Pod), settings)
    raise Unavailable("the agent has no pod, which would say how pods must look in this cluster")


class OwnPod:
    """The pod is read at first need, since an operator must start without the API server or that right."""

    def __init__(self, kube: Kube, name: str, settings: OwnPodSettings) -> None:
        self.name = name
        self.settings = settings
        self._kube = kube
        self._own: Own | None = None

    async def read(self) -> Own:
        if self._own is None:
            if (pod := await self._kube.get(POD, self.name)) is None:
                raise Unavailable(f"{self.name} has gone")
            self._own = Own.of(pod, self.settings)
        return self._own
