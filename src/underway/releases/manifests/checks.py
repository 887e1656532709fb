"""This module checks one manifest by itself, offline."""

from underway.releases.manifests.combining import chart_order, target_of
from underway.releases.manifests.reading import Malformed, read_manifest


def manifest_problems(content: bytes | str) -> list[str]:
    """Return a manifest's problems.

    A solution is judged without its core, which may name repositories for it.
    """
    try:
        manifest = read_manifest("", content)
        if manifest.core_image:
            chart_order([manifest])
        else:
            target_of(manifest)
    except Malformed as error:
        return error.problems
    return []
