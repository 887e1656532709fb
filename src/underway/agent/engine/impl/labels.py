"""This module defines the labels by which an engine's objects are found."""

from underway.api import GROUP, Engine, names

LABELS = names.MANAGED_BY | {names.COMPONENT_LABEL: "engine"}

PART_OF_LABEL = f"{GROUP}/part-of"
"""This label gives the engine's name on every pod and StatefulSet of a custom engine."""
PART_LABEL = f"{GROUP}/part"
"""This label gives the component's name on the same objects."""


def engine_labels(engine: Engine) -> dict[str, str]:
    return LABELS | {names.SUBDOMAIN_LABEL: engine.spec.subdomain, names.ENGINE_LABEL: engine.name}


def companion_labels(engine: Engine) -> dict[str, str]:
    """Return a companion's labels. They omit the engine's own label, which the engine's Service selects."""
    return names.MANAGED_BY | {
        names.COMPONENT_LABEL: "companion",
        names.SUBDOMAIN_LABEL: engine.spec.subdomain,
    }
