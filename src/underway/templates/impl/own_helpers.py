"""The helpers that our own template needs beyond those of OpenShift's router."""

from collections.abc import Callable

HELPERS: dict[str, Callable[..., object]] = {}
"""By the name that a template calls. Annotate them with the types of `model`, and their use is checked."""
