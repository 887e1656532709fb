"""This module defines the Topology, which is everything that one Helm release manages."""

from typing import Annotated

from msgspec import Meta

from underway.api.meta import API_VERSION, Kind, Object, Part, Status
from underway.api.schema import keyed_by, rule, rules
from underway.api.settings import (
    STRICT_RULE,
    TAKEN_NAMES,
    ChosenLayout,
    OperatorVersion,
    SubdomainName,
    SubdomainSettings,
)

MAX_SUBDOMAINS = 1000


class SubdomainEntry(SubdomainSettings, frozen=True, kw_only=True):
    """One data set: an active engine and its standbys."""

    name: SubdomainName


_ENTRY_RULES = rules(
    STRICT_RULE,
    rule(
        f"!self.name.matches('{TAKEN_NAMES}')",
        "may not start with underway-, or end in -read or like an engine's",
        ".name",
    ),
)


class TopologySettings(Part, frozen=True, kw_only=True):
    """The sub-domains to run."""

    layout: ChosenLayout = "compact"
    subdomains: Annotated[
        tuple[Annotated[SubdomainEntry, Meta(extra_json_schema=_ENTRY_RULES)], ...],
        Meta(
            description="The sub-domains. Removing one stops it unless it has `protect`. Its volumes stay.",
            max_length=MAX_SUBDOMAINS,
            extra_json_schema=keyed_by("name"),
        ),
    ] = ()


class TopologySpec(TopologySettings, frozen=True, kw_only=True):
    """The sub-domains to run."""

    operator_version: OperatorVersion


class TopologyStatus(Status, frozen=True, kw_only=True):
    """The state of all sub-domains together."""

    ready: Annotated[str, Meta(description="How many sub-domains are ready, of how many.")] = ""


class Topology(Object, frozen=True, kw_only=True):
    """Everything that one Helm release manages. Helm writes it."""

    spec: TopologySpec
    status: TopologyStatus = TopologyStatus()


TOPOLOGY = Kind(API_VERSION, "Topology", "topologies", Topology)
