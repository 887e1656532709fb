"""This module reads the files that `plan` is given: values, or one Release."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from underway.api import RELEASE, Release
from underway.core import Refused
from underway.ingress.routes import documents_in, read_content
from underway.install import GivenValues, read_given
from underway.releases.manifests import read_release


def read_change(files: Sequence[Path]) -> Release | GivenValues:
    if not files:
        raise Refused("name the new values or a Release with -f")
    if files[1:] or not files[0].exists():
        return read_given(files)
    (file,) = files
    try:
        content = read_content(file)
        if release := _release_in(content, file):
            return release
    except Refused as error:
        raise Refused(f"{file}: {error}") from None
    if file.is_file():
        return read_given(files)
    # A pipe gives its content only once.
    with tempfile.TemporaryDirectory() as folder:
        (copy := Path(folder, file.name)).write_bytes(content.encode())
        return read_given([copy])


def _release_in(content: str, file: Path) -> Release | None:
    try:
        documents = documents_in(content, file)
    except Refused:
        # The reader of values says better why, but may quote a line.
        if "apiVersion" in content:
            raise
        return None
    releases = [each for each in documents if each.kind.lower() == RELEASE.name.lower()]
    if len(releases) > 1:
        raise Refused(f"it has {len(releases)} Releases; plan one at a time")
    return read_release(releases[0].body) if releases else None
