"""This module turns a Service's settings into a patch. A Service that was never given any is left alone."""

import msgspec

from underway.api import GROUP, Object, ServiceSettings
from underway.core.kube import Manifest

_SETTINGS_ANNOTATION = f"{GROUP}/settings"
"""This annotation holds the settings last applied, so that what is dropped from them is removed."""


def exposure_change(present: Object, wanted: ServiceSettings) -> Manifest | None:
    """Return a merge patch that gives the Service these settings, or None if it has them."""
    noted = present.metadata.annotations.get(_SETTINGS_ANNOTATION)
    earlier = msgspec.json.decode(noted or "{}", type=ServiceSettings)
    if earlier == wanted:
        return None
    note = {_SETTINGS_ANNOTATION: msgspec.json.encode(wanted).decode()}
    return {
        "metadata": {"annotations": dict.fromkeys(earlier.annotations) | wanted.annotations | note},
        "spec": {"type": wanted.type, "loadBalancerSourceRanges": wanted.load_balancer_source_ranges or None},
    }
