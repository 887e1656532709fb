"""This module implements `underway report`."""

import contextlib
import os
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Annotated, Any

from cyclopts import Parameter

from underway import __version__
from underway.api import timestamp
from underway.cli.installation import installation
from underway.cli.options import DEFAULTS, Options
from underway.cli.reporting.collector import UNSEARCHED, collect
from underway.core import Refused, some

_PROBLEMS_SHOWN = 8
_PARTS_SHOWN = 2


async def report(
    *,
    file: Path | None = None,
    no_logs: Annotated[bool, Parameter(negative="")] = False,
    options: Options = DEFAULTS,
) -> None:
    """Make a support bundle of one cluster: status, resources, Events and logs, with secrets removed.

    What cannot be read is left out and named. Nothing is sent anywhere.

    Example: `underway report -n data`
    Example: `underway report -n data --context west --file west.tar.gz`

    Args:
        file: The archive, which must not exist yet. The default is underway-report-TIME.tar.gz.
        no_logs: Leave the logs out. An engine's may quote your data.
    """
    now = datetime.now(UTC)
    folder = f"underway-report-{now:%Y%m%d-%H%M%S}"
    file = file or Path(f"{folder}.tar.gz")
    with _created(file) as output:
        async with installation(options) as underway:
            bundle = await collect(underway, logs=not no_logs)
        about = {"underway": __version__, "at": timestamp(now), "namespace": underway.kube.namespace}
        bundle.write(output, folder, about | {"context": options.context})
    made = {
        "file": str(file),
        "bytes": file.stat().st_size,
        "files": list(bundle.files),
        "missing": bundle.gaps,
    }
    options.emit_lines(made, _lines(made))


@contextlib.contextmanager
def _created(file: Path) -> Iterator[IO[bytes]]:
    """Create a file that only its owner can read, and delete it again unless the block finishes."""
    try:
        output = os.fdopen(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb")
        try:
            with output:
                yield output
        except BaseException:
            file.unlink()
            raise
    except OSError as error:
        raise Refused(f"cannot write {file}: {error.strerror}; give another --file") from error


def _lines(made: dict[str, Any]) -> Iterator[str]:
    yield f"Wrote {made['file']}: {len(made['files'])} files, {made['bytes'] / 1024:,.0f} KiB."
    parts = defaultdict(list)
    for gap in made["missing"]:
        parts[gap["problem"]].append(gap["part"])
    for problem, missing in list(parts.items())[:_PROBLEMS_SHOWN]:
        yield f"Left out {some(missing, _PARTS_SHOWN)}: {problem}"
    if len(parts) > _PROBLEMS_SHOWN:
        yield "Its index.json names the rest of what is left out."
    if any(gap["part"] == UNSEARCHED for gap in made["missing"]):
        yield "Only what looks like a secret was removed. Read it closely before you pass it on."
    else:
        yield "Secrets, and what looks like one, were removed. Look through it before you pass it on."
