"""A built-in loader runs this module once, in a Job, and leaves a termination message for the agent."""

import asyncio
import logging
import os
import signal
import tempfile
from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import NoReturn

import msgspec

from underway.api import CONFIG_MAP_PATH, REFUSED_EXIT_CODE, Assignment, MappedFile, Source, file_digest
from underway.core import Refused, Unavailable, leave_last_words, start_logging
from underway.datasets.loading import Destination, load
from underway.drivers.capabilities import Trust


def run(given: Mapping[str, str], scratch: Path) -> str:
    assignment = msgspec.json.decode(given["ASSIGNMENT"], type=Assignment)
    settings = assignment.settings
    if assignment.file:
        file = _from_config_map(assignment.file, scratch)
    else:
        file = _from_image(settings.source, given.get("PULL_SECRET"), scratch)
    login = given["USERNAME"], given["PASSWORD"], given["DATABASE"]
    trust = Trust(given["TLS_NAME"], given["TLS_AUTHORITY"]) if "TLS_PORT" in given else None
    port = int(given["TLS_PORT" if trust else "PORT"])
    destination = Destination(given["HOST"], port, *login, trust=trust, driver=given["DRIVER"])
    loaded = load(destination, given["DATASET"], settings.version, file, settings)
    return f"version {loaded.version} is loaded: {loaded.rows:,} rows, checksum {loaded.checksum}"


def _from_config_map(expected: MappedFile, scratch: Path) -> Path:
    """Copy the mounted file, since the kubelet swaps it whenever the ConfigMap changes."""
    content = Path(CONFIG_MAP_PATH, expected.key).read_bytes()
    if file_digest(content) != expected.digest:
        raise Unavailable(f"its node has another {expected.key} than the ConfigMap had a moment ago")
    (scratch / expected.key).write_bytes(content)
    return scratch / expected.key


def _from_image(source: Source, pull_secret: str | None, scratch: Path) -> Path:
    # Import these late: the HTTP clients take longer to import than a ConfigMap takes to load.
    from underway.core.oci import Access, Limits, fetch
    from underway.datasets.operator import choose_file

    def choose(paths: Collection[str]) -> str:
        named = os.path.normpath(f"/{source.file.lstrip('/')}") if source.file else None
        return choose_file(paths, named, f"image {source.image}")

    assert source.image is not None
    access = Access(pull_secret, bool(source.plain_http))
    return asyncio.run(fetch(source.image, choose, scratch, access, Limits())).file


def _end(code: int, message: str) -> NoReturn:
    """Exit at once: nothing more may reach the engine, and a load is safe to cut at any point."""
    leave_last_words("loader", message, logging.ERROR if code else logging.INFO)
    os._exit(code)


def main() -> None:
    given = {name.removeprefix("UNDERWAY_"): value for name, value in os.environ.items()}
    start_logging()
    # Process 1 gets no signal that it has no handler for.
    signal.signal(signal.SIGTERM, lambda *_: _end(1, "its loader was told to stop"))
    signal.signal(signal.SIGALRM, lambda *_: _end(1, "its loader has run out of time; see timeoutSeconds"))
    left = datetime.fromisoformat(given["DEADLINE"]) - datetime.now(UTC)
    signal.setitimer(signal.ITIMER_REAL, max(0.001, left.total_seconds()))
    try:
        _end(0, run(given, Path(tempfile.mkdtemp())))
    except Refused as error:
        _end(REFUSED_EXIT_CODE, str(error))
    except (Unavailable, OSError) as error:
        _end(1, str(error))


if __name__ == "__main__":
    main()
