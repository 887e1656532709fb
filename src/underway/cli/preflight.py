"""This module finds, for `check` and `install`, what an install would do and whether the cluster is fit."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import yaml
from cyclopts import Parameter
from rich.console import Console
from rich.text import Text

from underway.cli.helm import HELM_RELEASE, ask_helm, require_helm
from underway.cli.installation import Installation
from underway.cli.options import Options
from underway.cli.text import printable
from underway.core import Refused
from underway.core.kube import Kube, Manifest
from underway.install import (
    OLDEST_KUBERNETES,
    Finding,
    GivenValues,
    HelmRelease,
    Preflight,
    Right,
    chart_folder,
    dropped_settings,
    is_allowed,
    next_values,
    of_helm,
    some,
    subdomain_entries,
)

ValuesFiles = Annotated[Sequence[Path], Parameter(alias="-f", negative="")]

OR_PRUNE = "add what is missing to them, or give `install` --prune if you mean it"

_MARKS = {"pass": "green", "warn": "yellow", "fail": "bold red"}
_NAMESPACE = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")


@dataclass
class Survey:
    findings: dict[str, Finding] = field(default_factory=dict)
    release: HelmRelease | None = None
    """This is the installed Helm release of Underway's chart, if there is one."""
    earlier: GivenValues = field(default_factory=dict)
    earlier_version: str | None = None
    """This is Underway's version in the Helm revision that had the `earlier` values."""
    values: GivenValues = field(default_factory=dict)
    """An install would give these values to Helm."""
    running: Sequence[str] = ()

    @property
    def release_name(self) -> str:
        return self.release.name if self.release else HELM_RELEASE

    @property
    def losses(self) -> str:
        """This says what the new values would stop or reset, and is empty if nothing."""
        staying = {entry["name"] for entry in subdomain_entries(self.values)}
        stopped = [name for name in self.running if name not in staying]
        reset = dropped_settings(self.earlier, self.values)
        return " and ".join(
            f"{verb} {some(lost)}" for verb, lost in (("stop", stopped), ("reset", reset)) if lost
        )


async def survey(
    underway: Installation, options: Options, given: GivenValues | None, image: GivenValues
) -> Survey:
    """Run the checks. Raise only if the cluster does not answer, or the namespace's name is invalid."""
    kube, context = underway.kube, options.context
    if not _NAMESPACE.fullmatch(kube.namespace):
        raise Refused(
            f"-n {kube.namespace!r}: a namespace's name is up to 63 small letters, digits and dashes"
        )
    may_list = await is_allowed(kube, Right("", "secrets", "list", kube.namespace))
    found = Survey({"cluster": Finding("pass", "the API server answers"), "helm": await _helm(context, kube)})
    if found.findings["helm"].result == "fail":
        return found
    releases = await _releases(context, kube) if may_list else None
    found.release = next((each for each in releases or () if each.underway_version), None)
    if found.release:
        found.earlier, found.earlier_version = await _in_force(found.release.name, context, kube)
    found.values = next_values(found.earlier, given, image)
    if found.earlier.get("member") or found.values.get("member"):
        remedy = "`underway join` with the hub's --context installs and upgrades it"
        found.findings["release"] = Finding("fail", "this is a member of a topology elsewhere", remedy)
        return found
    try:
        manifests = await _rendered(found.release_name, found.values, context, kube)
    except Refused as error:
        found.findings["values"] = Finding("fail", str(error), "mend them, and give them with -f")
        return found
    values = found.values if found.release or given is not None else None
    preflight = Preflight(kube, underway.everywhere, values, manifests, found.release_name, releases)
    found.findings |= await preflight.findings()
    if not failed(found.findings):
        found.running = await preflight.running()
    return found


def failed(findings: Mapping[str, Finding]) -> list[str]:
    return [name for name, each in findings.items() if each.result == "fail"]


def show(findings: Mapping[str, Finding], *, stderr: bool = False) -> None:
    console = Console(stderr=stderr, highlight=False)
    for line in _lines(findings):
        console.print(line, soft_wrap=True)


def _lines(findings: Mapping[str, Finding]) -> Iterator[Text]:
    width = max(map(len, findings), default=0)
    for name, each in findings.items():
        yield Text.assemble(
            (each.result, _MARKS[each.result]), f"  {name:<{width}}  ", printable(each.message)
        )
        if each.remedy:
            yield Text(f"{'':<{width + 8}}next: {printable(each.remedy)}")


async def _helm(context: str | None, kube: Kube) -> Finding:
    try:
        require_helm()
        return of_helm((await ask_helm(["version", "--template={{.Version}}"], context, kube)).strip())
    except Refused as error:
        return Finding("fail", str(error), "install it: https://helm.sh/docs/intro/install/")


async def _releases(context: str | None, kube: Kube) -> list[HelmRelease]:
    # Helm 3 hides some states unless they are named, and Helm 4 has no --all.
    states = "--deployed", "--failed", "--pending", "--uninstalling"
    listed = json.loads(await ask_helm(["list", *states, "--output=json"], context, kube))
    return [HelmRelease(each["name"], each["chart"], each["status"]) for each in listed]


async def _in_force(release: str, context: str | None, kube: Kube) -> tuple[GivenValues, str | None]:
    """Return the values and version in force. A failed upgrade counts only if none has ever succeeded."""
    history = json.loads(await ask_helm(["history", release, "--output=json"], context, kube))
    last = max(history, key=lambda each: (each["status"] == "deployed", each["revision"]))
    arguments = ["get", "values", release, f"--revision={last['revision']}", "--output=json"]
    version = HelmRelease(release, last["chart"], last["status"]).underway_version
    return json.loads(await ask_helm(arguments, context, kube)) or {}, version


async def _rendered(release: str, values: GivenValues, context: str | None, kube: Kube) -> list[Manifest]:
    arguments = ["template", release, str(chart_folder()), "--values=-", "--include-crds"]
    text = await ask_helm([*arguments, f"--kube-version={OLDEST_KUBERNETES}.0"], context, kube, values)
    return [each for each in yaml.load_all(text, yaml.CSafeLoader) if each]
