"""This module reads the values that users keep in a HelmChart, its HelmChartConfig and their Secrets."""

import re
from collections.abc import Container, Iterator, Mapping
from functools import reduce
from typing import Any

from underway.core import NotText, Refused, text_of
from underway.core.kube import Secret
from underway.core.yaml import merged
from underway.releases.charts.impl.situation import Situation
from underway.releases.charts.impl.values import Values, beyond, read_values, unmet
from underway.releases.controllers import HelmChart, HelmChartConfig


def our_secrets(chart: str) -> tuple[str, str]:
    """Return the names of our two Secrets for a chart's values, which are used in turn.

    A change of the one in use would start a Job with the old version and policy.
    """
    return f"underway-values-{chart}-a", f"underway-values-{chart}-b"


def stated_values(situation: Situation, secrets: Mapping[str, Secret]) -> Values:
    """Return the values that users state, merged. For those in `set`, only the keys are right."""
    ours = our_secrets(situation.target.chart)
    of_chart = _held_by("HelmChart", situation.chart, secrets, ours)
    of_config = _held_by("HelmChartConfig", situation.config, secrets, ours)
    return reduce(merged, [*of_chart, *of_config, *_set_keys(situation.chart)], {})


def overridden(situation: Situation, secrets: Mapping[str, Secret]) -> Values:
    """Return the manifest's values that a HelmChartConfig or `set` would keep from taking effect."""
    wanted = situation.target.values
    stronger = reduce(merged, _held_by("HelmChartConfig", situation.config, secrets, ()), wanted)
    lacking = unmet(wanted, situation.release.values)
    fixed = unmet(lacking, beyond(lacking, reduce(merged, _set_keys(situation.chart), {})))
    return merged(unmet(wanted, stronger), fixed)


def held_values(secrets: Mapping[str, Secret], name: str, key: str) -> Values:
    if name not in secrets:
        raise Refused(f"Secret {name}, which holds values of the HelmChart, is gone; restore it")
    try:
        text = text_of(secrets[name].data.get(key, b""))
    except NotText as error:
        raise Refused(f"cannot read the values in Secret {name}: {error}") from None
    return read_values(text, f"Secret {name}")


def _held_by(
    kind: str, holder: HelmChart | HelmChartConfig | None, secrets: Mapping[str, Secret], ours: Container[str]
) -> Iterator[Values]:
    if not holder:
        return
    yield read_values(holder.spec.values_content, f"{kind} {holder.full_name}")
    yield holder.spec.values or {}
    for source in holder.spec.values_secrets:
        # `ignoreUpdates` also makes a Secret optional.
        if source.name not in ours and (source.name in secrets or not source.ignore_updates):
            yield from (held_values(secrets, source.name, key) for key in source.keys)


def _set_keys(chart: HelmChart | None) -> Iterator[Values]:
    return map(_nested, chart.spec.set if chart else ())


def _nested(path: str) -> Values:
    """Turn a key into nested values, as `--set` reads it. To set an item is to state its whole list."""
    value: Any = None
    for key in reversed(re.split(r"(?<!\\)\.", path.partition("[")[0])):
        value = {key.replace("\\", ""): value}
    return dict(value)
