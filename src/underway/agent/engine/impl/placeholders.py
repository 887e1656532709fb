"""This module keeps a pod waiting for each engine that fits no node, so that an autoscaler adds one.

A placeholder asks the scheduler for what the engine's pod would, and runs nothing of the engine.
"""

import hashlib
import logging
from collections.abc import Mapping

import msgspec

from underway.agent.engine.impl import children
from underway.api import GROUP, Engine, EngineSpec, Metadata, Object, names
from underway.clusters.placement import PLACEHOLDER_LABEL
from underway.core import Refused, Unavailable
from underway.core.kube import (
    DEPLOYMENT,
    JOB,
    Kube,
    Manifest,
    Own,
    OwnPod,
    confined,
    single_run,
    unprivileged,
    with_pull_secrets,
)
from underway.drivers import Driver, Drivers

_LABELS = names.MANAGED_BY | {names.COMPONENT_LABEL: "placeholder"}
_SPEC_ANNOTATION = f"{GROUP}/spec"
_LIFE_S = 900
"""A placeholder that is still wanted is made again. This ends one that the masters have forgotten."""
_FOR_THE_SCHEDULER = (
    "affinity",
    "nodeSelector",
    "priorityClassName",
    "resources",
    "runtimeClassName",
    "schedulerName",
    "tolerations",
    "topologySpreadConstraints",
)


def placeholder_job(name: str, spec: EngineSpec, driver: Driver, own: Own, owner: Object) -> Manifest:
    real = children.main_template(Engine(metadata=Metadata(name=name), spec=spec), driver, children.Local())
    sidecars = [each for each in real["spec"].get("initContainers") or () if each.get("restartPolicy")]
    idle: Manifest = {"image": own.container.image, "imagePullPolicy": own.container.image_pull_policy}
    idle |= {"command": ["sleep", str(_LIFE_S)], "securityContext": confined()}
    ids = {key: value for key, value in (spec.pod.security_context or {}).items() if key in names.ID_FIELDS}
    pod = {key: value for key, value in real["spec"].items() if key in _FOR_THE_SCHEDULER} | {
        "automountServiceAccountToken": False,
        "terminationGracePeriodSeconds": 0,
        "securityContext": unprivileged() | dict(own.ids) | ids,
        "containers": [
            idle | {"name": each["name"], "resources": each.get("resources") or {}}
            for each in (*real["spec"]["containers"], *sidecars)
        ],
    }
    # The engine's own labels are left off, since its Service and its budget select by those.
    labels, notes = (_of_others(real["metadata"].get(key, {})) for key in ("labels", "annotations"))
    about = {
        "labels": labels | _LABELS | {names.SUBDOMAIN_LABEL: spec.subdomain, PLACEHOLDER_LABEL: name},
        "annotations": notes | {_SPEC_ANNOTATION: _digest(spec)},
    }
    template = with_pull_secrets({"metadata": about, "spec": pod}, own.settings.image_pull_secrets)
    job = single_run(f"{name}-placeholder", DEPLOYMENT.reference(owner), template, _LIFE_S)
    job["spec"]["ttlSecondsAfterFinished"] = 0
    return job


async def keep_placeholders(
    kube: Kube, own: OwnPod, drivers: Drivers, wanted: Mapping[str, EngineSpec]
) -> None:
    """Leave just the `wanted` placeholders. A failure is only logged, since the offer matters more."""
    try:
        missing = dict(wanted)
        for job in await kube.list(JOB, _LABELS):
            spec = missing.pop(job.metadata.labels.get(PLACEHOLDER_LABEL, ""), None)
            if spec is None or job.metadata.annotations.get(_SPEC_ANNOTATION) != _digest(spec):
                await kube.delete(JOB, job)
        if missing and (agent := await kube.get(DEPLOYMENT, names.AGENT)):
            for name, spec in missing.items():
                await kube.create(
                    JOB, placeholder_job(name, spec, drivers[spec.driver], await own.read(), agent)
                )
    except (Unavailable, Refused) as error:
        logging.getLogger("topology-agent").warning("cannot keep the placeholders: %s", error)


def _of_others(notes: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in notes.items() if not key.startswith((f"{GROUP}/", "kubectl."))}


def _digest(spec: EngineSpec) -> str:
    return hashlib.sha256(msgspec.json.encode(spec, order="sorted")).hexdigest()[:12]
