"""This module puts a Binding into a pod template and takes it out, by the servicebinding.io rules.

What was added is noted in the template's own annotations, so the note is rolled back or replaced with the
template.
"""

import copy
import functools
import hashlib
import json
import posixpath
from collections.abc import Callable, Iterator

from underway.api import GROUP, Binding
from underway.core import Refused
from underway.core.kube import Manifest

ROOT_VARIABLE = "SERVICE_BINDING_ROOT"
DEFAULT_ROOT = "/bindings"

_ROOT = {"name": ROOT_VARIABLE, "value": DEFAULT_ROOT}
_ROOT_NOTE = f"{GROUP}/binding-root"
"""This annotation lists the containers whose root variable Underway has added."""


def bound(template: Manifest, binding: Binding) -> Manifest:
    """Return the template with the Binding in it.

    A template that has the Binding already comes back as it is, whatever its order, since any change rolls
    the pods. Raise `Refused` if the Binding would replace something of the user's.
    """
    assert binding.spec.workload is not None
    result, volume, only = unbound(template, binding), _volume_name(binding), binding.spec.workload.containers
    chosen = [each for each in _containers(result) if not only or each["name"] in only]
    if not chosen:
        raise Refused(f"it has none of the containers {', '.join(only)}")
    ours = _noted(result, _ROOT_NOTE)
    for container in chosen:
        if _variable(container, ROOT_VARIABLE) is None:
            _put(container, "env", [dict(_ROOT)])
            ours.add(container["name"])
        _mount(container, binding)
        _set_variables(container, binding)
    _put(result["spec"], "volumes", [{"name": volume, "secret": _source(binding)}])
    _note(result, _ROOT_NOTE, ours)
    variables = {f"{each['name']}/{variable.name}" for each in chosen for variable in binding.spec.env}
    _note(result, f"{GROUP}/{volume}", variables)
    return template if _unordered(result) == _unordered(template) else result


def unbound(template: Manifest, binding: Binding) -> Manifest:
    result, volume = copy.deepcopy(template), _volume_name(binding)
    variables, ours = _noted(result, f"{GROUP}/{volume}"), _noted(result, _ROOT_NOTE)
    for container in _containers(result):
        _drop(container, "volumeMounts", lambda each: each["name"] == volume)
        _drop(container, "env", functools.partial(_is_ours, container["name"], variables, binding))
        in_use = any(each["mountPath"].startswith(f"{DEFAULT_ROOT}/") for each in _mounts(container))
        if container["name"] in ours and not in_use:
            ours.remove(container["name"])
            _drop(container, "env", lambda each: each == _ROOT)
    _drop(result["spec"], "volumes", lambda each: each["name"] == volume)
    _note(result, _ROOT_NOTE, ours)
    _note(result, f"{GROUP}/{volume}", set())
    return result


def _volume_name(binding: Binding) -> str:
    """Name the volume by a digest, since a Binding's name may be too long for a volume's, or have dots."""
    return f"binding-{hashlib.sha256(binding.name.encode()).hexdigest()[:16]}"


def _source(binding: Binding) -> Manifest:
    return {"secretName": binding.secret_name, "defaultMode": 0o444}


def _mount(container: Manifest, binding: Binding) -> None:
    root = (_variable(container, ROOT_VARIABLE) or {}).get("value", "")
    if not root.startswith("/") or "$(" in root:
        raise Refused(f"{ROOT_VARIABLE} of its container {container['name']} is not a plain absolute path")
    path = posixpath.join(posixpath.normpath(root), binding.spec.name or binding.name)
    if path in (posixpath.normpath(each["mountPath"]) for each in _mounts(container)):
        raise Refused(f"its container {container['name']} already has a volume at {path}")
    _put(container, "volumeMounts", [{"name": _volume_name(binding), "mountPath": path, "readOnly": True}])


def _set_variables(container: Manifest, binding: Binding) -> None:
    if taken := [each.name for each in binding.spec.env if _variable(container, each.name)]:
        raise Refused(f"its container {container['name']} already sets {', '.join(taken)}")
    variables = [
        {"name": each.name, "valueFrom": {"secretKeyRef": {"name": binding.secret_name, "key": each.key}}}
        for each in binding.spec.env
    ]
    _put(container, "env", variables)


def _is_ours(container: str, noted: set[str], binding: Binding, variable: Manifest) -> bool:
    """Return whether this Binding added the variable. One that the user has pointed elsewhere is theirs."""
    source = variable.get("valueFrom", {}).get("secretKeyRef", {})
    return f"{container}/{variable['name']}" in noted and source.get("name") == binding.secret_name


def _containers(template: Manifest) -> Iterator[Manifest]:
    yield from template["spec"].get("initContainers", ())
    yield from template["spec"]["containers"]


def _mounts(container: Manifest) -> list[Manifest]:
    return list(container.get("volumeMounts", ()))


def _variable(container: Manifest, name: str) -> Manifest | None:
    """Return the container's variable of that name. Of two with one name, the last counts."""
    return next((each for each in reversed(container.get("env", ())) if each["name"] == name), None)


def _put(parent: Manifest, key: str, items: list[Manifest]) -> None:
    """Put the items at the front of the list, since a variable can refer only to those before it."""
    if items:
        parent[key] = [*items, *parent.get(key, ())]


def _drop(parent: Manifest, key: str, unwanted: Callable[[Manifest], bool]) -> None:
    if kept := [each for each in parent.get(key, ()) if not unwanted(each)]:
        parent[key] = kept
    elif parent.get(key):
        del parent[key]


def _noted(template: Manifest, key: str) -> set[str]:
    return set(template.get("metadata", {}).get("annotations", {}).get(key, "").split())


def _note(template: Manifest, key: str, words: set[str]) -> None:
    if words:
        template.setdefault("metadata", {}).setdefault("annotations", {})[key] = " ".join(sorted(words))
    elif key in (annotations := template.get("metadata", {}).get("annotations", {})):
        del annotations[key]
        if not annotations:
            del template["metadata"]["annotations"]


def _unordered(value: object) -> object:
    if isinstance(value, dict):
        return {key: _unordered(each) for key, each in value.items()}
    if isinstance(value, list):
        return sorted(json.dumps(_unordered(each), sort_keys=True) for each in value)
    return value
