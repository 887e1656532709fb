"""This module reads Helm's own record of a release, which is one Secret for each revision."""

import base64
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec import Struct

from underway.core import Refused
from underway.core.kube import Secret, full_name

_MAX_MIB = 32
_GZIP = b"\x1f\x8b\x08"
_CONFIG_HASH = "helmcharts.helm.cattle.io/configHash"


class _Metadata(Struct):
    version: str


class _Chart(Struct):
    metadata: _Metadata


class _Info(Struct, frozen=True):
    description: str = ""


class _Body(Struct):
    chart: _Chart
    info: _Info = _Info()
    config: dict[str, Any] | None = None


@dataclass(frozen=True, kw_only=True)
class HelmRelease:
    """This class describes a Helm release as of its newest revision."""

    name: str
    namespace: str
    revision: int
    status: str
    version: str
    config_hash: str = ""
    last_good: int = 0
    """This is the newest revision that was deployed, or 0 if none was."""
    last_failed: int = 0
    values: dict[str, Any] = field(default_factory=dict, repr=False)
    description: str = field(default="", repr=False)
    """This holds Helm's error, which may quote values."""

    def __str__(self) -> str:
        return f"release {full_name(self.namespace, self.name)}"

    def deployed_at(self, version: str) -> bool:
        return self.status == "deployed" and self.version.removeprefix("v") == version.removeprefix("v")

    def remedy(self, owned: bool) -> str:
        """Return what a person can do about a stuck release.

        `owned` says whether a HelmChart stays in charge of the release.
        """
        if not self.last_good:
            return "It has no good revision to go back to: repair it with helm, and then retry"
        rollback = f"helm rollback {self.name} {self.last_good} -n {self.namespace}"
        remedy = f"Nothing is uninstalled, and it stays so until you run `{rollback}`; then retry"
        if owned and self.config_hash:
            remedy += (
                ". This Helm Controller repeats the upgrade after a rollback, so first remove the cause "
                "or set the HelmChart's version back"
            )
        return remedy


def find_release(secrets: Sequence[Secret], name: str, namespace: str | None) -> HelmRelease | None:
    """Find a release among the Secrets labelled with its name. An uninstalled one counts as absent."""
    histories: dict[str, list[Secret]] = {}
    for secret in sorted(filter(_revision, secrets), key=_revision):
        if namespace in (None, secret.metadata.namespace):
            histories.setdefault(secret.metadata.namespace, []).append(secret)
    present = {where: each for where, each in histories.items() if _status(each[-1]) != "uninstalled"}
    if len(present) > 1:
        raise Refused(
            f"there is a release {name} in each of the namespaces {', '.join(sorted(present))}; "
            "give the chart a `namespace` in the manifest"
        )
    return next((_read(name, history) for history in present.values()), None)


def _read(name: str, history: Sequence[Secret]) -> HelmRelease:
    newest = history[-1]
    try:
        body = msgspec.json.decode(unpack(newest.data.get("release", b"")), type=_Body)
    except (Refused, msgspec.DecodeError, UnicodeError, RecursionError) as error:
        secret = newest.full_name
        raise Refused(f"cannot read Helm's Secret {secret}: {error}") from None

    def last(status: str) -> int:
        return max((_revision(each) for each in history if _status(each) == status), default=0)

    return HelmRelease(
        name=name,
        namespace=newest.metadata.namespace,
        revision=_revision(newest),
        status=_status(newest),
        version=body.chart.metadata.version,
        config_hash=newest.metadata.labels.get(_CONFIG_HASH, ""),
        last_good=last("deployed") or last("superseded"),
        last_failed=last("failed"),
        values=body.config or {},
        description=body.info.description,
    )


def unpack(encoded: bytes | str) -> bytes:
    """Decode base64, and decompress the result up to a size limit if it is gzip."""
    try:
        packed = base64.b64decode(encoded)
        if not packed.startswith(_GZIP):
            return packed
        stream = zlib.decompressobj(wbits=31)
        content = stream.decompress(packed, (_MAX_MIB << 20) + 1)
    except (ValueError, zlib.error):
        raise Refused("it is not gzip in base64") from None
    if len(content) > _MAX_MIB << 20:
        raise Refused(f"it unpacks to more than {_MAX_MIB} MiB")
    if not stream.eof:
        raise Refused("it is cut short")
    return content


def _revision(secret: Secret) -> int:
    label = secret.metadata.labels.get("version", "")
    return int(label) if label.isdecimal() else 0


def _status(secret: Secret) -> str:
    return secret.metadata.labels.get("status", "unknown")
