"""This module implements `underway install`."""

import asyncio
import contextlib
import shlex
from typing import Annotated

from cyclopts import Parameter

from underway import __version__
from underway.api import Subdomain, Topology
from underway.cli.check import OR_PRUNE, Survey, failed, show, survey
from underway.cli.helm import Helm, pull_failure
from underway.cli.installation import Installation, installation
from underway.cli.options import DEFAULTS, Files, Options, Seconds
from underway.cli.refusals import CHARTS_OWN
from underway.cli.text import aligned, tell
from underway.cli.wait import until_ready
from underway.core import Refused, Unavailable, alongside, some
from underway.core.kube import NAMESPACE, POD, Kube
from underway.install import GivenValues, image_values, read_given, setting, subdomain_entries

Held = dict[str, str]
"""This maps each held sub-domain to the command that it waits for."""

_FOR_A_PERSON = "AwaitingApproval", "OneWayDoor", "Paused"
_POLL_S = 1.0
_BEYOND_HOOK_S = 30
_HELD_SHOWN = 3


async def install(
    *,
    values: Files = (),
    image: str | None = None,
    prune: Annotated[bool, Parameter(negative="")] = False,
    timeout: Seconds = 600,
    options: Options = DEFAULTS,
) -> None:
    """Install or upgrade Underway from the chart in this package, and wait until all is ready.

    It runs the checks of `validate` and `check` first, and needs helm. The files are the whole values, as
    with `helm upgrade -f`, but Underway's own image stays unless they name one. Without -f, all values stay.

    Example: `underway install -n data -f values.yaml --image registry.example.com/underway`

    Args:
        values: A file of values. Give it again for more files; the later wins.
        image: Underway's own image, as REPOSITORY or REPOSITORY:TAG. The default tag is this version.
        prune: Stop the sub-domains that the files no longer have, unless they are protected, and drop
            settings that keep data safe. Volumes stay.
        timeout: The most seconds to wait for readiness.
    """
    given, named = read_given(values) if values else None, {} if image is None else image_values(image)
    async with installation(options) as underway:
        found = await survey(underway, options, given, named)
        show({name: each for name, each in found.findings.items() if each.result != "pass"}, stderr=True)
        if failures := failed(found.findings):
            raise Refused(f"nothing was changed, since these checks have failed: {', '.join(failures)}")
        if not named and not setting(given or {}, "image", "tag"):
            _refuse_stale_tag(found)
        if found.losses and not prune:
            raise Refused(f"nothing was changed, since these values would {found.losses}; {OR_PRUNE}")
        held = await _deploy(underway, found, options.context, timeout)
    _conclude(found, held, underway.kube.namespace, options)


def _refuse_stale_tag(found: Survey) -> None:
    """Refuse to keep another version's image tag.

    Operators start no rollout for a Topology of another version.
    """
    earlier = found.earlier_version
    if earlier not in (None, __version__) and setting(found.values, "image", "tag"):
        raise Refused(
            f"{_image(found.values)} was for Underway {earlier}; name that of {__version__} with --image"
        )


async def _deploy(underway: Installation, found: Survey, context: str | None, timeout_s: float) -> Held:
    kube, values = underway.kube, found.values
    doing = "Upgrading to" if found.release else "Installing"
    tell(f"{doing} Underway {__version__} in {kube.namespace}, with the image {_image(values)}")
    helm_s = setting(values, "hooks", "deadlineSeconds") + _BEYOND_HOOK_S
    flags = ["--reset-values", f"--timeout={helm_s}s"]
    if await kube.get(NAMESPACE, kube.namespace) is None:
        flags.append("--create-namespace")
    await Helm(kube, context).deploy(found.release_name, values, *flags)
    async with alongside(
        until_ready(underway, timeout_s, lambda line: tell(f"  {line}"), only_owned=True),
        _fail_without_image(kube, _image(values)),
        _until_held(underway),
    ) as tasks:
        return await next(asyncio.as_completed(tasks)) or {}


async def _until_held(underway: Installation) -> Held:
    """Return once every sub-domain that still waits is waiting for a person."""
    while True:
        await asyncio.sleep(_POLL_S)
        with contextlib.suppress(Unavailable, Refused):
            topology = await underway.topology()
            subdomains = [each for each in await underway.subdomains() if each.owned]
            resources: list[Topology | Subdomain] = [topology, *subdomains]
            if any(each.status.observed_generation != each.metadata.generation for each in resources):
                continue
            waits = {each.name: each.status.waiting for each in subdomains if each.status.waiting}
            if waits and all(each.reason in _FOR_A_PERSON for each in waits.values()):
                return {name: each.next for name, each in waits.items()}


async def _fail_without_image(kube: Kube, image: str) -> None:
    """Raise once one of Underway's pods cannot pull the image. The hook has shown only that one node can."""
    while True:
        await asyncio.sleep(_POLL_S)
        with contextlib.suppress(Unavailable):
            pods = await kube.list(POD, CHARTS_OWN)
            ours = (
                pod for pod in pods if not pod.deleting and any(c.image == image for c in pod.spec.containers)
            )
            if cause := pull_failure(ours):
                raise Refused(cause)


def _image(values: GivenValues) -> str:
    return f"{setting(values, 'image', 'repository')}:{setting(values, 'image', 'tag') or __version__}"


def _conclude(found: Survey, held: Held, namespace: str, options: Options) -> None:
    entries = subdomain_entries(found.values)
    names = [entry["name"] for entry in entries]
    place = shlex.join(["-n", namespace, *(["--context", options.context] if options.context else [])])
    steps = {"status": "what runs where"}
    if held:
        first = list(held.values())[:_HELD_SHOWN]
        steps |= {command.removeprefix("underway "): "let it go on" for command in first}
    elif entries:
        steps[f"connect {names[0]}"] = "its address and password"
        steps[f"switchover {names[0]}"] = "move its active engine"
    elif not found.values.get("routes"):
        steps["install -f values.yaml"] = "add sub-domains; `underway init` prints values to start from"
    commands = {f"underway {command} {place}": purpose for command, purpose in steps.items()}
    state = f"Waiting for you: {some(list(held))}" if held else f"Ready: {some(names) or 'no sub-domains'}"
    hints = aligned([(command, f"# {purpose}") for command, purpose in commands.items()])
    result = {
        "release": found.release_name,
        "namespace": namespace,
        "version": __version__,
        "image": _image(found.values),
        "subdomains": names,
        "held": list(held),
        "next": list(commands),
    }
    options.emit_lines(result, [f"{state}. Next:", *(f"  {hint}" for hint in hints)])
