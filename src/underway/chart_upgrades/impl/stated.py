"""The values that users keep in a HelmChart, its HelmChartConfig and their Secrets."""

import re
from collections.abc import Iterator, Mapping
from functools import reduce
from typing import Any

from underway.chart_upgrades.impl.situation import Situation
from underway.chart_upgrades.impl.values import Values, read_values
from underway.core import Refused
from underway.helm_values import merged
from underway.kube import Secret, full_name


def our_secrets(chart: str) -> tuple[str, str]:
    """They take turns. A change of the one in use would start a Job with the old version and policy."""
    return f"underway-values-{chart}-a", f"underway-values-{chart}-b"


def stated_values(situation: Situation, secrets: Mapping[str, Secret]) -> Values:
    """Of `set`, only the keys are right."""
    return reduce(merged, _sources(situation, secrets), {})


def held_values(secrets: Mapping[str, Secret], name: str, key: str) -> Values:
    if name not in secrets:
        raise Refused(f"Secret {name}, which holds values of the HelmChart, is gone; restore it")
    return read_values(secrets[name].data.get(key, b"").decode(errors="replace"), f"Secret {name}")


def _sources(situation: Situation, secrets: Mapping[str, Secret]) -> Iterator[Values]:
    ours = our_secrets(situation.target.chart)
    for kind, holder in (("HelmChart", situation.chart), ("HelmChartConfig", situation.config)):
        if not holder:
            continue
        where = f"{kind} {full_name(holder.metadata.namespace, holder.name)}"
        yield read_values(holder.spec.values_content, where)
        yield holder.spec.values or {}
        for source in holder.spec.values_secrets:
            # That flag also makes a Secret optional.
            if source.name not in ours and (source.name in secrets or not source.ignore_updates):
                yield from (held_values(secrets, source.name, key) for key in source.keys)
    yield from map(_nested, situation.chart.spec.set if situation.chart else ())


def _nested(path: str) -> Values:
    """As `--set` reads a key. To set an item is to state its list."""
    value: Any = None
    for key in reversed(re.split(r"(?<!\\)\.", path.partition("[")[0])):
        value = {key.replace("\\", ""): value}
    return dict(value)
