"""Decides what to write so that a controller upgrades a release. Where nothing would do, it refuses."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import msgspec

from underway.api import names
from underway.chart_upgrades.impl.baseline import Baseline, baseline_of
from underway.chart_upgrades.impl.situation import HOME, Situation, key_of
from underway.chart_upgrades.impl.values import Values, merge, read_values, write_values
from underway.controllers import HelmChart
from underway.controllers.helm_charts import HelmChartConfigSpec, HelmChartSpec
from underway.core import Refused
from underway.kube import Manifest, Secret

_BACK_OFF_LIMIT = 3
_VALUES = "values.yaml"
_BEFORE = "before.yaml"
"""The values without the manifest's, so that those of an upgrade that failed can be taken back."""


@dataclass(frozen=True)
class Change:
    spec: dict[str, Any] = field(repr=False)
    """The fields that differ. None removes one."""
    secret: Manifest | None = field(default=None, repr=False)


def plan_change(situation: Situation, secrets: Mapping[str, Secret]) -> Change:
    """`secrets` are those that the HelmChart takes values from, by name."""
    chart = situation.chart
    present = chart.spec if chart else HelmChartSpec()
    if chart and chart.metadata.namespace != HOME:
        values = Change(_inline_values(situation, chart, secrets))
    else:
        values = _secret_values(situation, present, secrets)
    wanted = _source(situation, present) | values.spec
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
    """It has no owner and no label of ours, since whatever prunes it uninstalls the release."""
    metadata = {"name": name, "namespace": HOME, "annotations": baseline.annotation()}
    return {"metadata": metadata, "spec": change.spec}


def chart_patch(chart: HelmChart, change: Change, baseline: Baseline) -> list[Manifest]:
    """A JSON patch, since a merge patch would drop the nulls among values."""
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


def _our_secrets(chart: str) -> tuple[str, str]:
    """They take turns. A change of the one in use would start a Job with the old version and policy."""
    return f"underway-values-{chart}-a", f"underway-values-{chart}-b"


def _states_values(situation: Situation) -> bool:
    """Whether users keep the values in the HelmChart. If not, only the release knows them."""
    chart, config = situation.chart, situation.config
    if not chart:
        return False
    ours = _our_secrets(chart.name)
    specs: list[HelmChartSpec | HelmChartConfigSpec] = [chart.spec, config.spec] if config else [chart.spec]
    return bool(chart.spec.set) or any(
        spec.values_content or spec.values or any(each.name not in ours for each in spec.values_secrets)
        for spec in specs
    )


def _secret_values(situation: Situation, present: HelmChartSpec, secrets: Mapping[str, Secret]) -> Change:
    """Ours is last in `valuesSecrets`, so Helm does the merging and users' sources stay as they are."""
    ours = _our_secrets(situation.target.chart)
    in_use = next((each.name for each in present.values_secrets if each.name in ours), None)
    if not _states_values(situation):
        before = situation.release.values
    elif in_use:
        last = baseline_of(situation.chart)
        took_hold = not last or last.done or situation.release.deployed_at(last.version)
        before = _held(secrets, in_use, _VALUES if took_hold else _BEFORE)
    else:
        before = {}
    theirs = [each for each in present.values_secrets if each.name not in ours]
    sources = msgspec.json.decode(msgspec.json.encode(theirs))
    if not (values := merge(before, situation.target.values)):
        return Change({"valuesSecrets": sources or None})
    name = ours[in_use == ours[0]]
    secret = {
        "metadata": {"name": name, "namespace": HOME, "labels": {names.COMPONENT_LABEL: "chart-values"}},
        "data": {_VALUES: write_values(values).encode(), _BEFORE: write_values(before).encode()},
    }
    return Change({"valuesSecrets": [*sources, {"name": name, "keys": [_VALUES]}]}, secret)


def _inline_values(situation: Situation, chart: HelmChart, secrets: Mapping[str, Secret]) -> dict[str, Any]:
    """Where we may write no Secret, the manifest's values go into the HelmChart, and no others do."""
    wanted, spec = situation.target.values, chart.spec
    if not wanted:
        return {}
    if situation.release.values and not _states_values(situation):
        raise Refused(
            f"{situation.release} has values that HelmChart {key_of(chart)} does not state, and the "
            "manifest's would displace them; add them to the HelmChart"
        )
    for source in spec.values_secrets:
        for key in source.keys if source.name in secrets else ():
            held = _held(secrets, source.name, key)
            if merge(wanted, held) != merge(held, wanted):
                raise Refused(
                    f"Secret {source.name} of HelmChart {key_of(chart)} would override values of the "
                    "manifest; remove them from one of the two"
                )
    if spec.values:
        return {"values": merge(spec.values, wanted)}
    present = read_values(spec.values_content, f"HelmChart {key_of(chart)}")
    merged = merge(present, wanted)
    return {} if merged == present else {"valuesContent": write_values(merged)}


def _held(secrets: Mapping[str, Secret], name: str, key: str) -> Values:
    if name not in secrets:
        raise Refused(f"Secret {name}, which holds values of the HelmChart, is gone; restore it")
    return read_values(secrets[name].data.get(key, b"").decode(errors="replace"), f"Secret {name}")
