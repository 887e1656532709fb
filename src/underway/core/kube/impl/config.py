"""This module finds the cluster as kubectl does."""

import contextlib
import os
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec
import yaml
from lightkube import KubeConfig
from lightkube.config.kubeconfig import SingleConfig
from lightkube.core.exceptions import ConfigError

from underway.core import NotText, Refused, text_of
from underway.core.kube.impl.plugin import Plugin

_SECTIONS = {"clusters": "cluster", "contexts": "context", "users": "user"}
_PATHS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


class _Cluster(msgspec.Struct, rename="kebab"):
    proxy_url: str | None = None
    tls_server_name: str | None = None


class _User(msgspec.Struct, rename="kebab"):
    exec: Plugin | None = None
    as_user: str | None = msgspec.field(name="as", default=None)
    as_uid: str | None = None
    as_groups: list[str] | None = None
    as_user_extra: dict[str, list[str]] | None = None


@dataclass(frozen=True)
class Context:
    """A context is what lightkube reads of it, and the parts that lightkube passes over."""

    basics: SingleConfig
    in_pod: bool
    cluster: _Cluster
    user: _User
    whole_cluster: dict[str, Any]

    @property
    def impersonation(self) -> list[tuple[str, str]]:
        """These headers make a request that of another user."""
        user = self.user
        headers = [
            ("User", user.as_user),
            ("Uid", user.as_uid),
            *(("Group", g) for g in user.as_groups or ()),
        ]
        for key, values in (user.as_user_extra or {}).items():
            headers += [(f"Extra-{quote(key, safe='')}", value) for value in values]
        return [(f"Impersonate-{name}", value) for name, value in headers if value]


def find_cluster(context: str | None) -> Context:
    with _kubeconfig() as (config, whole):
        if (context or config.current_context) not in config.contexts:
            problem = f"there is no context {context!r}" if context else "there is no current context"
            raise Refused(f"{problem}; give --context one of: {', '.join(config.contexts) or '(none)'}")
        found = config.get(context)
        assert found is not None
        cluster = _last(whole, "clusters", found.context.cluster)
        user = _last(whole, "users", found.context.user)
        provider = user.get("auth-provider") or {}
        if found.user and provider.get("name") == "oidc":
            # kubectl renews this token in the file whenever it runs.
            found.user.token = provider["config"]["id-token"]
        return Context(
            found, not whole, msgspec.convert(cluster, _Cluster), msgspec.convert(user, _User), cluster
        )


def _last(whole: dict[str, Any], section: str, name: str | None) -> dict[str, Any]:
    return next(
        (each[_SECTIONS[section]] for each in reversed(whole.get(section, ())) if each["name"] == name), {}
    )


def context_names() -> list[str]:
    """List the contexts, with the current one first. A pod's service account has no contexts."""
    with _kubeconfig() as (config, whole):
        names = config.contexts if whole else ()
        return sorted(names, key=lambda name: name != config.current_context)


def _listed() -> str:
    return os.environ.get("KUBECONFIG") or "~/.kube/config"


def _files(listed: str) -> list[Path]:
    return [path for part in listed.split(os.pathsep) if (path := Path(part).expanduser()).is_file()]


@contextlib.contextmanager
def _kubeconfig() -> Iterator[tuple[KubeConfig, dict[str, Any]]]:
    """Load the kubeconfig, and catch the block's errors too: some faults show only when a part is used."""
    files = _files(listed := _listed())
    if not files and "KUBERNETES_SERVICE_HOST" not in os.environ:
        raise Refused(f"no kubeconfig at {listed}; set KUBECONFIG, or use `underway lab exec -- COMMAND`")
    try:
        whole = _merge(files) if files else {}
        yield KubeConfig.from_dict(deepcopy(whole)) if files else KubeConfig.from_service_account(), whole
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
                    name: str(file.parent / entry[key][name]) for name in _PATHS if entry[key].get(name)
                }
                if os.sep in (plugin := entry[key].get("exec") or {}).get("command", ""):
                    plugin["command"] = str(file.parent.absolute() / plugin["command"])
                merged[section].append(entry)
        merged["current-context"] = content.get("current-context") or merged.get("current-context")
    return merged
