"""This module derives each sub-domain's spec from a Topology, and the record that a new one starts from."""

import secrets
from collections.abc import Mapping

from msgspec.structs import asdict

from underway.api import Home, Process, Record, Subdomain, SubdomainSpec, TopologySpec, names


def subdomain_specs(topology: TopologySpec) -> dict[str, SubdomainSpec]:
    wanted = {}
    for entry in topology.subdomains:
        settings = asdict(entry)
        del settings["name"]
        wanted[entry.name] = SubdomainSpec(
            **settings, operator_version=topology.operator_version, layout=topology.layout
        )
    return wanted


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
        durability=subdomain.spec.durability,
        members=members,
        active=Process(engine=members[0]),
        homes=tuple(
            Home(engine=each, cluster=with_volumes[each], landed=True) for each in sorted(with_volumes)
        ),
    )
