"""The order of versions: Underway's, Helm's and Kubernetes'."""

import re


def version_order(version: str) -> tuple[int, ...]:
    """Its first three numbers, whatever stands around them, as in v1.34.3+rke2r1."""
    return tuple(int(number) for number in re.findall(r"\d+", version)[:3])
