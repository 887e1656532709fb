"""Finds the cluster as kubectl does."""

import os
from pathlib import Path
from typing import Any

import msgspec
import yaml
from lightkube import KubeConfig
from lightkube.config.kubeconfig import SingleConfig
from lightkube.core.exceptions import ConfigError

from underway.core import Refused

_SECTIONS = {"clusters": "cluster", "contexts": "context", "users": "user"}
_PATHS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


def find_cluster(context: str | None) -> SingleConfig:
    listed = os.environ.get("KUBECONFIG") or "~/.kube/config"
    files = [path for part in listed.split(os.pathsep) if (path := Path(part).expanduser()).is_file()]
    if not files and "KUBERNETES_SERVICE_HOST" not in os.environ:
        raise Refused(f"no kubeconfig at {listed}; set KUBECONFIG, or use `underway lab exec -- COMMAND`")
    try:
        config = KubeConfig.from_dict(_merge(files)) if files else KubeConfig.from_service_account()
        if (context or config.current_context) not in config.contexts:
            problem = f"there is no context {context!r}" if context else "there is no current context"
            raise Refused(f"{problem}; give --context one of: {', '.join(config.contexts) or '(none)'}")
        found = config.get(context)
    except (
        ConfigError,
        OSError,
        yaml.YAMLError,
        msgspec.ValidationError,
        LookupError,
        AttributeError,
    ) as error:
        # The error's text may quote a token from the file.
        raise Refused(f"cannot read the kubeconfig at {listed} ({type(error).__name__})") from None
    assert found is not None
    if found.user and found.user.exec and found.user.exec.apiVersion.endswith("/v1"):
        # lightkube turns v1 down by name, though the plugin's answer has the same form.
        found.user.exec.apiVersion += "beta1"
    return found


def _merge(files: list[Path]) -> dict[str, Any]:
    """The first file to name a thing wins."""
    merged: dict[str, Any] = {section: [] for section in _SECTIONS}
    for file in reversed(files):
        content = yaml.safe_load(file.read_text()) or {}
        for section, key in _SECTIONS.items():
            for entry in content.get(section) or []:
                entry[key] |= {
                    name: str(file.parent / entry[key][name]) for name in _PATHS if name in entry[key]
                }
                merged[section].append(entry)
        merged["current-context"] = content.get("current-context") or merged.get("current-context")
    return merged
