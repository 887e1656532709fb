"""This module fetches packages from conda-forge, each with its dependencies into a tree of its own."""

import asyncio
import shlex
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from typing import Any, cast

from underway.lab.errors import LabError
from underway.lab.impl.cache import Cache
from underway.lab.impl.progress import download_bar

PREFIX = "usr/local"


def require_extra() -> None:
    if not (find_spec("rattler") and find_spec("dns")):
        raise LabError(
            "The lab needs the extra `lab`. Install Underway again as underway[lab], "
            f"or add its packages: {shlex.quote(sys.executable)} -m pip install dnspython py-rattler"
        )


def conda_tree(cache: Cache, package: str, version: str, *, in_place: bool = False) -> Path:
    """Return a tree with the package under `PREFIX`.

    The paths built into the package suit a layer of a root file system or, with `in_place`, the tree where it
    lies.
    """
    name = f"{package}-{version}"
    inputs = (PREFIX, str(cache.root)) if in_place else PREFIX
    prefix = (cache.folder(name, inputs) if in_place else Path("/")) / PREFIX

    def build(tree: Path) -> None:
        # The caller's thread may already run an event loop, so this one gets its own.
        loop = asyncio.new_event_loop()
        task = loop.create_task(_install(cache, f"{package}={version}", tree, prefix))
        with ThreadPoolExecutor(1) as thread:
            try:
                thread.submit(loop.run_until_complete, task).result()
            finally:
                loop.call_soon_threadsafe(task.cancel)
        loop.close()

    return cache.entry(name, inputs, build)


async def _install(cache: Cache, spec: str, tree: Path, prefix: Path) -> None:
    require_extra()
    import rattler

    downloads = cache.root / "conda"
    client = rattler.Client.default_client(timeout=600)
    try:
        records = await rattler.solve(
            ["conda-forge"],
            [spec],
            gateway=rattler.Gateway(cache_dir=downloads / "index", client=client),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        with download_bar(f"Fetching {spec}", sum(record.size or 0 for record in records)) as show:
            await rattler.install(
                records,
                tree / PREFIX,
                cache_dir=downloads / "packages",
                alternative_target_prefix=str(prefix),
                client=client,
                show_progress=False,
                reporter=cast(Any, _DownloadReporter(show)),
            )
    except Exception as error:  # rattler's exceptions have no common base
        raise LabError(f"Could not fetch {spec} from conda-forge: {' '.join(str(error).split())}") from error


class _DownloadReporter:
    """This reporter adds up rattler's downloads, and ignores its other events."""

    def __init__(self, show: Callable[[int], None]) -> None:
        self._show = show
        self._fetched: dict[int, int] = {}

    def on_populate_cache_start(self, operation: int, package_name: str) -> int:
        return operation

    def on_download_start(self, cache_entry: int) -> int:
        return cache_entry

    def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
        self._fetched[download_idx] = progress
        self._show(sum(self._fetched.values()))

    def __getattr__(self, event: str) -> Callable[..., int]:
        return lambda *arguments: 0
