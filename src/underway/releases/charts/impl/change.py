"""This module decides what to write so that a controller upgrades a Helm release.

Where nothing would do, it refuses.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import msgspec

from underway.api import names
from underway.core import Refused
from underway.core.kube import Manifest, Secret
from underway.core.yaml import merged, write_values
from underway.releases.charts.impl.situation import HOME, Baseline, Situation, baseline_of
from underway.releases.charts.impl.stated import held_values, our_secrets, overridden, stated_values
from underway.releases.charts.impl.values import beyond, named_keys, read_values, unmet
from underway.releases.controllers import HelmChart, HelmChartSpec

_BACK_OFF_LIMIT = 3
_VALUES = "values.yaml"
_BEFORE = "before.yaml"
"""This key holds the values without the manifest's, so that those of a failed upgrade can be undone."""


@dataclass(frozen=True)
class Change:
    spec: dict[str, Any] = field(repr=False)
    """These fields of the HelmChart's spec are to change. None removes a field."""
    secret: Manifest | None = field(default=None, repr=False)


def secrets_needed(situation: Situation) -> set[str]:
    """Return the names of the Secrets that `plan_change` needs, in the HelmChart's namespace."""
    holders = (each for each in (situation.chart, situation.config) if each)
    sources = {source.name for each in holders for source in each.spec.values_secrets if source.name}
    return sources | {_access_secret(situation.target.chart)}


def plan_change(situation: Situation, secrets: Mapping[str, Secret]) -> Change:
    """Return what to write for the upgrade. `secrets` holds those of `secrets_needed` that exist, by name."""
    chart = situation.chart
    present = chart.spec if chart else HelmChartSpec()
    if blocked := overridden(situation, secrets):
        raise Refused(
            "a HelmChartConfig or the HelmChart's `set` would override the manifest's values for "
            f"{named_keys(blocked)}; remove them from one of the two"
        )
    if chart and chart.metadata.namespace != HOME:
        values = Change(_inline_values(situation, chart, secrets))
    else:
        values = _secret_values(situation, present, secrets)
    wanted = _source(situation, present) | values.spec
    wanted |= _access_fields(present, secrets.get(_access_secret(situation.target.chart)))
    wanted |= {
        "version": situation.target.version,
        "chartContent": None,
        "targetNamespace": situation.release.namespace,
        "failurePolicy": "abort",
        "backOffLimit": _BACK_OFF_LIMIT,
    }
    held = msgspec.json.decode(msgspec.json.encode(present))
    return Change({key: value for key, value in wanted.items() if held.get(key) != value}, values.secret)


def new_chart(name: str, change: Change, baseline: Baseline) -> Manifest:
    """Return a new HelmChart, which has no owner and no label of ours.

    Whatever pruned the HelmChart before it is let go would uninstall the release.
    """
    metadata = {"name": name, "namespace": HOME, "annotations": baseline.annotation()}
    return {"metadata": metadata, "spec": change.spec}


def chart_patch(chart: HelmChart, change: Change, baseline: Baseline) -> list[Manifest]:
    """Return the change as a JSON patch, since a merge patch would drop the nulls among the values."""
    annotations = chart.metadata.annotations | baseline.annotation()
    return [
        {"op": "replace", "path": "/metadata/resourceVersion", "value": chart.metadata.resource_version},
        {"op": "add", "path": "/metadata/annotations", "value": annotations},
        *(
            {"path": f"/spec/{key}"} | ({"op": "remove"} if value is None else {"op": "add", "value": value})
            for key, value in change.spec.items()
        ),
    ]


def _source(situation: Situation, present: HelmChartSpec) -> dict[str, Any]:
    target = situation.target
    if target.repository and target.repository.startswith("oci://"):
        return {"chart": f"{target.repository.rstrip('/')}/{target.chart}", "repo": None}
    if target.repository:
        return {"chart": target.chart, "repo": target.repository}
    if (present.repo and present.chart) or present.chart.startswith("oci://"):
        return {}
    raise Refused(f"no repository is known for {target.chart}; give the chart a `repository` in the manifest")


def _access_secret(chart: str) -> str:
    """Return the name of the Secret in which users put a private repository's login and authority.

    It is beside the HelmChart. There is one for each chart, so that no other repository sees it.
    """
    return f"underway-repository-{chart}"


def _access_fields(present: HelmChartSpec, secret: Secret | None) -> dict[str, Any]:
    """Return the fields that the Secret adds to the HelmChart's spec. Fields that are set already stay."""
    if not secret:
        return {}
    login, docker = {"username", "password"} <= secret.data.keys(), ".dockerconfigjson" in secret.data
    authority = secret.data.get("ca.crt", b"").decode(errors="replace")
    if not (login or docker or authority):
        raise Refused(f"Secret {secret.name} needs username and password, .dockerconfigjson, or ca.crt")
    fields: dict[str, Any] = {"repoCA": authority} if authority and not present.repo_ca else {}
    if (login or docker) and not (present.auth_secret.name or present.docker_registry_secret.name):
        fields["authSecret" if login else "dockerRegistrySecret"] = {"name": secret.name}
    return fields


def _secret_values(situation: Situation, present: HelmChartSpec, secrets: Mapping[str, Secret]) -> Change:
    """Return the change that puts the values into a Secret of ours.

    That Secret is last in `valuesSecrets`, so Helm does the merging and users' sources stay as they are.
    """
    ours = our_secrets(situation.target.chart)
    in_use = next((each.name for each in present.values_secrets if each.name in ours), None)
    stated = stated_values(situation, secrets)
    before = beyond(situation.release.values, stated)
    if stated and in_use:
        # The release does not show where a manifest has overridden what users state.
        last = baseline_of(situation.chart)
        held, release = held_values(secrets, in_use, _VALUES), situation.release
        if last and not last.done and (not release.deployed_at(last.version) or unmet(held, release.values)):
            held = held_values(secrets, in_use, _BEFORE)
        before = merged(held, before)
    theirs = [each for each in present.values_secrets if each.name not in ours]
    sources = msgspec.json.decode(msgspec.json.encode(theirs))
    if not (values := merged(before, situation.target.values)):
        return Change({"valuesSecrets": sources or None})
    name = ours[in_use == ours[0]]
    secret = {
        "metadata": {"name": name, "namespace": HOME, "labels": {names.COMPONENT_LABEL: "chart-values"}},
        "data": {_VALUES: write_values(values).encode(), _BEFORE: write_values(before).encode()},
    }
    return Change({"valuesSecrets": [*sources, {"name": name, "keys": [_VALUES]}]}, secret)


def _inline_values(situation: Situation, chart: HelmChart, secrets: Mapping[str, Secret]) -> dict[str, Any]:
    """Put the manifest's values, and no others, into the HelmChart, where we may write no Secret."""
    wanted, spec = situation.target.values, chart.spec
    # Helm keeps the release's values only where it is given none.
    given = merged(stated_values(situation, secrets), wanted) if situation.release.values else {}
    if given and (lost := beyond(situation.release.values, given)):
        raise Refused(
            f"{situation.release} has values that HelmChart {chart.full_name} does not state, and the "
            f"upgrade would drop them; add them to the HelmChart: {named_keys(lost)}"
        )
    if not wanted:
        return {}
    for source in spec.values_secrets:
        for key in source.keys if source.name in secrets else ():
            held = held_values(secrets, source.name, key)
            if merged(wanted, held) != merged(held, wanted):
                raise Refused(
                    f"Secret {source.name} of HelmChart {chart.full_name} would override values of the "
                    "manifest; remove them from one of the two"
                )
    if spec.values:
        return {"values": merged(spec.values, wanted)}
    present = read_values(spec.values_content, f"HelmChart {chart.full_name}")
    joined = merged(present, wanted)
    return {} if joined == present else {"valuesContent": write_values(joined)}
