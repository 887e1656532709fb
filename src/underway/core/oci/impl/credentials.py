"""This module finds a registry's login in a pull Secret."""

import base64
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

import msgspec

from underway.core import Refused
from underway.core.oci.impl.reference import Reference, canonical_host


@dataclass(frozen=True)
class Login:
    header: str = field(repr=False)


class _Entry(msgspec.Struct):
    username: str = ""
    password: str = ""
    auth: bytes = b""


class _Config(msgspec.Struct):
    auths: dict[str, _Entry]


def login_for(reference: Reference, docker_config: str) -> Login:
    """Return the login whose entry fits the reference most closely, as the kubelet would match it."""
    entries = _entries(docker_config)
    fits = [(closeness, key) for key in entries if (closeness := _closeness(key, reference))]
    if not fits:
        raise Refused(f"the pull Secret has no entry for {reference.host}/{reference.repository}")
    entry = entries[max(fits)[1]]
    pair = entry.auth or f"{entry.username}:{entry.password}".encode()
    return Login(f"Basic {base64.b64encode(pair).decode()}")


def has_login(reference: Reference, docker_config: str) -> bool:
    return any(_closeness(key, reference) for key in _entries(docker_config))


def _entries(docker_config: str) -> dict[str, _Entry]:
    try:
        return msgspec.json.decode(docker_config, type=_Config).auths
    except msgspec.DecodeError:
        raise Refused("the pull Secret does not hold a Docker configuration with `auths`") from None


def _closeness(key: str, reference: Reference) -> tuple[int, bool] | None:
    host, *steps = key.rpartition("://")[2].rstrip("/").split("/")
    # Such a first step names the API, not a repository.
    steps = steps[1:] if steps[:1] in (["v1"], ["v2"]) else steps
    if reference.repository.split("/")[: len(steps)] != steps:
        return None
    if (host := canonical_host(host)) == reference.host:
        return len(steps), True
    # A wildcard stands for one label, and never for a port.
    patterns, labels = (each.replace(":", ".:").split(".") for each in (host, reference.host))
    matches = len(patterns) == len(labels) and all(map(fnmatchcase, labels, patterns))
    return (
        (len(steps), False)
        if matches and host.partition(":")[2] == reference.host.partition(":")[2]
        else None
    )
