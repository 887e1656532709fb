"""This module derives each sub-domain's spec, says whether to act on it, and makes its first record."""

import secrets
from collections.abc import Collection, Mapping
from itertools import chain

import msgspec
from msgspec.structs import asdict

from underway.api import (
    Home,
    Process,
    Record,
    Subdomain,
    SubdomainSpec,
    TopologySpec,
    Wait,
    dataset_problems,
    names,
)
from underway.drivers import Drivers, entry_problems
from underway.masters.topology.trespass import trespasses


def subdomain_specs(topology: TopologySpec) -> dict[str, SubdomainSpec]:
    wanted = {}
    for entry in topology.subdomains:
        settings = asdict(entry)
        del settings["name"]
        wanted[entry.name] = SubdomainSpec(
            **settings, operator_version=topology.operator_version, layout=topology.layout
        )
    return wanted


def is_stopped_by(subdomain: Subdomain, wanted: Collection[str]) -> bool:
    """Tell whether a Topology that has only the `wanted` sub-domains stops this one."""
    return subdomain.owned and subdomain.name not in wanted and not subdomain.spec.protect


def other_version(stamped: str, own: str) -> Wait | None:
    if stamped in (own, ""):
        return None
    message = f"the spec is for Underway {stamped}, and the operators are {own}; no rollout starts"
    return Wait("OtherVersion", message, "helm history", patience_s=0)


def blocked(spec: SubdomainSpec, own_version: str, drivers: Drivers) -> Wait | None:
    """Return why the spec may not be acted on, or None if it may."""
    if problem := next(
        entry_problems(drivers[spec.driver], msgspec.json.decode(msgspec.json.encode(spec))), None
    ):
        return Wait("InvalidSpec", f"spec.{problem}", "underway validate FILE", patience_s=0)
    return other_version(spec.operator_version, own_version)


def why_blocked(subdomain: Subdomain, own_version: str, drivers: Drivers) -> Wait | None:
    """Do as `blocked` does. A Subdomain that a team has written gets the checks that the chart would make."""
    if not subdomain.owned:
        given = msgspec.json.decode(msgspec.json.encode(subdomain.spec))
        if problem := next(chain(trespasses(subdomain.name, given), dataset_problems(given)), None):
            return Wait(
                "InvalidSpec", f"spec.{problem}", f"kubectl edit subdomain {subdomain.name}", patience_s=0
            )
    return blocked(subdomain.spec, own_version, drivers)


def new_record(subdomain: Subdomain, with_volumes: Mapping[str, str]) -> Record:
    """Return a sub-domain's first record, in which every engine that has a volume is a member.

    Volumes that are there already must all be looked at before any engine is opened.
    """
    members = tuple(sorted(with_volumes)) or (names.engine_name(subdomain.name, 1),)
    return Record(
        identity=secrets.token_hex(8),
        revision=1,
        epoch=1,
        stamped_epoch=0,
        phase="Stopped",
        durability=subdomain.spec.without_a_standby,
        members=members,
        active=Process(engine=members[0]),
        homes=tuple(
            Home(engine=each, cluster=with_volumes[each], landed=True) for each in sorted(with_volumes)
        ),
    )
