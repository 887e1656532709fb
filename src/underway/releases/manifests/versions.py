"""This module orders versions, and finds the steps between them that a cluster cannot take."""

import re

from underway.core import Refused
from underway.core.oci import parse_reference

VersionKey = tuple[tuple[int, ...], bool, tuple[tuple[bool, int, str], ...]]

_LONGEST = 128
_LABELS = r"[-0-9A-Za-z]+(?:\.[-0-9A-Za-z]+)*"
_VERSION = re.compile(rf"v?([0-9]+(?:\.[0-9]+)*)(?:-({_LABELS}))?(?:\+{_LABELS})?")
# With a dash, the version is spelled as an image's tag.
_DISTRIBUTION = re.compile(r"[-+](rke2)r([0-9]{1,9})$|[-+](k3s)([0-9]{1,9})$")


def version_key(text: str) -> VersionKey | None:
    """Return a key that sorts as semver does, or None if the text is no version.

    A version may have any count of numbers, so that 1.2 equals v1.2.0+a.
    """
    if len(text) > _LONGEST or not (found := _VERSION.fullmatch(text)):
        return None
    numbers = [int(each) for each in found[1].split(".")]
    while numbers and numbers[-1] == 0:
        numbers.pop()
    labels = found[2].split(".") if found[2] else []
    preview = tuple((False, int(each), "") if each.isdigit() else (True, 0, each) for each in labels)
    return tuple(numbers), not preview, preview


def kubernetes_objection(present: str, wanted: str) -> str | None:
    """Return why a node cannot go from the one version to the other, or None if it can."""
    (old, old_kind, old_build), (new, new_kind, new_build) = _kubernetes(present), _kubernetes(wanted)
    if old is None or new is None:
        return f"{present if old is None else wanted!r} is not a version of Kubernetes"
    step = f"Kubernetes {present} to {wanted}"
    if old_kind and new_kind and old_kind != new_kind:
        return f"{step} is a change of distribution, from {old_kind} to {new_kind}"
    if new < old or (new == old and old_kind == new_kind and new_build < old_build):
        return f"{step} is a downgrade"
    (major, minor), (new_major, new_minor) = (*old[0], 0, 0)[:2], (*new[0], 0, 0)[:2]
    if new_major != major:
        return f"{step} is a change of the major version"
    if new_minor > minor + 1:
        return f"{step} skips a minor version; go to {major}.{minor + 1} first"
    return None


def _kubernetes(text: str) -> tuple[VersionKey | None, str | None, int]:
    """Split a version of Kubernetes into its key, its distribution and the distribution's build number."""
    if found := _DISTRIBUTION.search(text):
        return version_key(text[: found.start()]), found[1] or found[3], int(found[2] or found[4])
    return version_key(text), None, 0


def os_objection(present_image: str, wanted_image: str) -> str | None:
    """Object to a downgrade of the OS image. Only tags of one repository can be compared."""
    try:
        present, wanted = parse_reference(present_image), parse_reference(wanted_image)
    except Refused:
        return None
    if (present.host, present.repository) != (wanted.host, wanted.repository):
        return None
    old, new = version_key(present.tag), version_key(wanted.tag)
    # To semver, 16.0-3.1 comes before 16.0. To those who build images, it is a build of it.
    is_build = re.fullmatch(rf"{re.escape(present.tag)}-[0-9][.0-9]*", wanted.tag)
    if old is None or new is None or new >= old or is_build:
        return None
    return f"OS {present_image} to {wanted.tag} is a downgrade"
