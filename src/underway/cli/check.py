"""This module implements `underway check`, whose checks `install` runs too.

They find out what an install would do, and whether the cluster is fit for it.
"""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field

from rich.console import Console
from rich.text import Text

from underway.api import names
from underway.cli.helm import HELM_RELEASE, Helm, require_helm
from underway.cli.installation import Installation, installation
from underway.cli.options import DEFAULTS, Files, Options
from underway.cli.text import printable
from underway.cli.trial_pods import try_pods
from underway.core import Refused, Unavailable, some
from underway.install import (
    OLDEST_KUBERNETES,
    Finding,
    GivenValues,
    HelmRelease,
    Preflight,
    Right,
    dropped_settings,
    is_allowed,
    next_values,
    of_helm,
    read_given,
    subdomain_entries,
    weakened_settings,
)

OR_PRUNE = "add what is missing to them, or give `install` --prune if you mean it"

_MARKS = {"pass": "green", "warn": "yellow", "fail": "bold red"}


async def check(*, values: Files = (), options: Options = DEFAULTS) -> None:
    """Test whether a cluster is fit for an install. It changes nothing.

    Each line passes, warns or fails, and one that fails makes the command fail.

    Example: `underway check -n data -f values.yaml`

    Args:
        values: The values that will be installed. Give it again for more files; the later wins.
    """
    given = read_given(values) if values else None
    try:
        async with installation(options) as underway:
            found = await survey(underway, options, given, {})
        findings = found.findings
        if found.losses and not failed(findings):
            findings["values"] = Finding("warn", f"they would {found.losses}", OR_PRUNE)
    except (Refused, Unavailable) as error:
        findings = {"cluster": Finding("fail", str(error))}
    failures = failed(findings)
    if options.output == "text":
        show(findings)
    checks = [{"name": name, **asdict(each)} for name, each in findings.items()]
    verdict = f"Not fit for an install: {', '.join(failures)}." if failures else "Fit for an install."
    options.emit({"passed": not failures, "checks": checks}, f"\n{verdict}")
    if failures:
        sys.exit(1)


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
    listed: Mapping[str, bool] = field(default_factory=dict)
    """This maps each sub-domain of the installed topology to whether it is protected."""

    @property
    def release_name(self) -> str:
        return self.release.name if self.release else HELM_RELEASE

    @property
    def losses(self) -> str:
        """This says what the new values would stop or weaken, and is empty if nothing."""
        stopped = [name for name in self._dropped if not self.listed[name]]
        return _joined(("stop", stopped), ("reset", weakened_settings(self.earlier, self.values)))

    @property
    def notices(self) -> str:
        """This says what else the new values lack. None of it needs --prune."""
        weakened = weakened_settings(self.earlier, self.values)
        reset = [path for path in dropped_settings(self.earlier, self.values) if path not in weakened]
        kept = [name for name in self._dropped if self.listed[name]]
        return _joined(("reset", reset), ("leave running, because of `protect`,", kept))

    @property
    def _dropped(self) -> list[str]:
        staying = {entry["name"] for entry in subdomain_entries(self.values)}
        return [name for name in self.listed if name not in staying]


def _joined(*effects: tuple[str, Sequence[str]]) -> str:
    return " and ".join(f"{verb} {some(affected)}" for verb, affected in effects if affected)


async def survey(
    underway: Installation, options: Options, given: GivenValues | None, image: GivenValues
) -> Survey:
    """Run the checks. Raise only if the cluster does not answer, or the namespace's name is invalid."""
    kube, helm = underway.kube, Helm(underway.kube, options.context)
    if not names.DNS_LABEL.fullmatch(kube.namespace):
        raise Refused(
            f"-n {kube.namespace!r}: a namespace's name is up to 63 small letters, digits and dashes"
        )
    may_list = await is_allowed(kube, Right("", "secrets", "list", kube.namespace))
    found = Survey({"cluster": Finding("pass", "the API server answers"), "helm": await _check_helm(helm)})
    if found.findings["helm"].result == "fail":
        return found
    releases = await _releases(helm) if may_list else None
    found.release = next((each for each in releases or () if each.underway_version), None)
    if found.release:
        found.earlier, found.earlier_version = await _in_force(helm, found.release.name)
    found.values = next_values(found.earlier, given, image)
    if found.earlier.get("member") or found.values.get("member"):
        remedy = "`underway join` with the hub's --context installs and upgrades it"
        found.findings["release"] = Finding("fail", "this is a member of a topology elsewhere", remedy)
        return found
    flags = "--include-crds", f"--kube-version={OLDEST_KUBERNETES}.0"
    try:
        manifests = await helm.render(found.release_name, found.values, *flags)
    except Refused as error:
        found.findings["values"] = Finding("fail", str(error), "mend them, and give them with -f")
        return found
    values = found.values if found.release or given is not None else None
    preflight = Preflight(kube, underway.everywhere, values, manifests, found.release_name, releases)
    found.findings |= await preflight.findings()
    if found.findings["rights"].result != "fail" and found.findings["namespace"].result != "fail":
        found.findings["pods"] = await try_pods(kube, manifests, found.release is not None)
    if not failed(found.findings):
        found.listed = await preflight.listed()
        if found.notices:
            found.findings["dropped"] = Finding("warn", f"the values would {found.notices}")
    return found


def failed(findings: Mapping[str, Finding]) -> list[str]:
    return [name for name, each in findings.items() if each.result == "fail"]


def show(findings: Mapping[str, Finding], *, stderr: bool = False) -> None:
    console = Console(stderr=stderr, highlight=False, soft_wrap=True)
    width = max(map(len, findings), default=0)
    for name, each in findings.items():
        mark = each.result, _MARKS[each.result]
        console.print(Text.assemble(mark, f"  {name:<{width}}  ", printable(each.message)))
        if each.remedy:
            console.print(Text(f"{'':<{width + 8}}next: {printable(each.remedy)}"))


async def _check_helm(helm: Helm) -> Finding:
    try:
        require_helm()
        return of_helm((await helm.ask("version", "--template={{.Version}}")).strip())
    except Refused as error:
        return Finding("fail", str(error), "install it: https://helm.sh/docs/intro/install/")


async def _releases(helm: Helm) -> list[HelmRelease]:
    # Helm 3 hides some states unless they are named, and Helm 4 has no --all.
    listed = await helm.ask_json("list", "--deployed", "--failed", "--pending", "--uninstalling")
    return [HelmRelease(each["name"], each["chart"], each["status"]) for each in listed]


async def _in_force(helm: Helm, release: str) -> tuple[GivenValues, str | None]:
    """Return the values and version in force. A failed upgrade counts only if none has ever succeeded."""
    history = await helm.ask_json("history", release)
    last = max(history, key=lambda each: (each["status"] == "deployed", each["revision"]))
    values = await helm.ask_json("get", "values", release, f"--revision={last['revision']}")
    return values or {}, HelmRelease(release, last["chart"], last["status"]).underway_version
