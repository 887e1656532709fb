"""The labels by which an engine's objects are found."""

from underway.api import GROUP, Engine, names

LABELS = names.MANAGED_BY | {names.COMPONENT_LABEL: "engine"}

PART_OF_LABEL = f"{GROUP}/part-of"
"""On every pod of a custom engine, and its StatefulSet: the engine's name."""
PART_LABEL = f"{GROUP}/part"
"""Likewise: the component's name."""


def engine_labels(engine: Engine) -> dict[str, str]:
    return LABELS | {names.SUBDOMAIN_LABEL: engine.spec.subdomain, names.ENGINE_LABEL: engine.name}


def companion_labels(engine: Engine) -> dict[str, str]:
    """Without the engine's own label, which its Service selects."""
    return names.MANAGED_BY | {
        names.COMPONENT_LABEL: "companion",
        names.SUBDOMAIN_LABEL: engine.spec.subdomain,
    }
