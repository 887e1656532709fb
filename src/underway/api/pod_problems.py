"""This module finds what a sub-domain's `pod`, `perCluster` and Services may not say."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import msgspec

from underway.api import names
from underway.api.cluster import CLUSTER_NAME
from underway.api.components import DATA_VOLUME, MAX_TEMPLATE_BYTES, VARIABLE_PREFIX
from underway.api.meta import GROUP

_OURS = "Underway sets this itself"


def pod_problems(entry: Mapping[str, Any], own_variables: Collection[str]) -> Iterator[str]:
    """Yield the faults, each starting with its path. `entry` must already fit the schema."""
    yield from (f"pod{each}" for each in _problems(entry.get("pod") or {}, own_variables))
    for cluster, there in (entry.get("perCluster") or {}).items():
        if not re.fullmatch(CLUSTER_NAME, cluster):
            yield f"perCluster: {cluster!r} is not the name of a cluster, such as {names.HUB}"
        else:
            found = _problems(there.get("pod") or {}, own_variables)
            yield from (f"perCluster.{cluster}.pod{each}" for each in found)
    services = {field: entry.get(field) for field in ("service", "readService")}
    for field, given in (services | {"pool.service": (entry.get("pool") or {}).get("service")}).items():
        service = given or {}
        yield from (
            f"{field}.annotations.{key}: {_OURS}" for key in _in_our_group(service.get("annotations"))
        )
        if service.get("loadBalancerSourceRanges") and service.get("type") != "LoadBalancer":
            yield f"{field}.loadBalancerSourceRanges: it limits nothing unless the type is LoadBalancer"


def _problems(pod: Mapping[str, Any], own_variables: Collection[str]) -> Iterator[str]:
    if (size := len(msgspec.json.encode(pod))) > MAX_TEMPLATE_BYTES:
        yield f": {size} bytes is too long; the limit is {MAX_TEMPLATE_BYTES}, so put files in a ConfigMap"
        return
    labels = pod.get("labels") or {}
    # The gateway's Service selects the pods that have this name.
    posing = [names.NAME_LABEL] if labels.get(names.NAME_LABEL) == "underway" else []
    for key in (*_in_our_group(labels), *(labels.keys() & names.MANAGED_BY), *posing):
        yield f".labels.{key}: {_OURS}"
    yield from (f".annotations.{key}: {_OURS}" for key in _in_our_group(pod.get("annotations")))
    for index, variable in enumerate(pod.get("env") or ()):
        if variable["name"] in own_variables or variable["name"].startswith(VARIABLE_PREFIX):
            yield f".env[{index}].name: Underway sets {variable['name']} itself"
    taken = {
        "sidecars": [names.ENGINE_CONTAINER],
        "volumes": [DATA_VOLUME, names.PASSWD_VOLUME, names.TLS_VOLUME],
    }
    for field, seen in taken.items():
        for index, each in enumerate(pod.get(field) or ()):
            if each.get("name") in seen:
                yield f".{field}[{index}].name: the pod already has one named {each.get('name')!r}"
            seen.append(each.get("name"))
    for field, value in (pod.get("securityContext") or {}).items():
        if field in names.ID_FIELDS and (isinstance(value, bool) or not isinstance(value, int | None)):
            yield f".securityContext.{field}: expected a whole number, not {value!r}"


def _in_our_group(keys: Collection[str] | None) -> list[str]:
    return [key for key in keys or () if key.startswith(f"{GROUP}/")]
