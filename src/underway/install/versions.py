"""This module orders the versions of Underway, Helm and Kubernetes."""

import re


def version_order(version: str) -> tuple[int, ...]:
    """Return a version's first three numbers, whatever stands around them, as in v1.34.3+rke2r1."""
    return tuple(int(number) for number in re.findall(r"\d+", version)[:3])
