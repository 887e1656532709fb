"""This module finds the cluster as kubectl does."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from lightkube import KubeConfig
from lightkube.config.kubeconfig import SingleConfig
from lightkube.core.exceptions import ConfigError

from underway.core import NotText, Refused, text_of

_SECTIONS = {"clusters": "cluster", "contexts": "context", "users": "user"}
_PATHS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


def find_cluster(context: str | None) -> SingleConfig:
    with _kubeconfig() as config:
        if (context or config.current_context) not in config.contexts:
            problem = f"there is no context {context!r}" if context else "there is no current context"
            raise Refused(f"{problem}; give --context one of: {', '.join(config.contexts) or '(none)'}")
        found = config.get(context)
    assert found is not None
    if found.user and found.user.exec and found.user.exec.apiVersion.endswith("/v1"):
        # lightkube turns v1 down by name, though the plugin's answer has the same form.
        found.user.exec.apiVersion += "beta1"
    return found


def context_names() -> list[str]:
    """List the contexts, with the current one first. A pod's service account has no contexts."""
    with _kubeconfig() as config:
        names = config.contexts if _files(_listed()) else ()
        return sorted(names, key=lambda name: name != config.current_context)


def _listed() -> str:
    return os.environ.get("KUBECONFIG") or "~/.kube/config"


def _files(listed: str) -> list[Path]:
    return [path for part in listed.split(os.pathsep) if (path := Path(part).expanduser()).is_file()]


@contextlib.contextmanager
def _kubeconfig() -> Iterator[KubeConfig]:
    """Load the kubeconfig, and catch the block's errors too: some faults show only when a part is used."""
    files = _files(listed := _listed())
    if not files and "KUBERNETES_SERVICE_HOST" not in os.environ:
        raise Refused(f"no kubeconfig at {listed}; set KUBECONFIG, or use `underway lab exec -- COMMAND`")
    try:
        yield KubeConfig.from_dict(_merge(files)) if files else KubeConfig.from_service_account()
    except (
        ConfigError,
        NotText,
        OSError,
        yaml.YAMLError,
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
    ) as error:
        raise Refused(
            f"cannot read the kubeconfig at {listed}: {_fault(error)}; mend it, or set KUBECONFIG to another"
        ) from None


def _fault(error: Exception) -> str:
    """Describe the fault without the error's own text, which may quote a token from the file."""
    if isinstance(error, NotText):
        return error.cause
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        return f"line {error.problem_mark.line + 1} is not YAML"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return "a part of it is missing, or has the wrong form"


def _merge(files: list[Path]) -> dict[str, Any]:
    """Merge kubeconfig files. The first file that defines a name wins."""
    merged: dict[str, Any] = {section: [] for section in _SECTIONS}
    for file in reversed(files):
        content = yaml.safe_load(text_of(file.read_bytes())) or {}
        for section, key in _SECTIONS.items():
            for entry in content.get(section) or []:
                entry[key] |= {
                    name: str(file.parent / entry[key][name]) for name in _PATHS if name in entry[key]
                }
                merged[section].append(entry)
        merged["current-context"] = content.get("current-context") or merged.get("current-context")
    return merged
