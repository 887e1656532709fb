"""This module shows progress on stderr. Without a terminal, each bar leaves one line when it ends."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeElapsedColumn


@contextmanager
def download_bar(title: str, total_bytes: int) -> Iterator[Callable[[int], None]]:
    """Yield a function that takes the number of bytes fetched so far."""
    columns = TextColumn("{task.description:<36}"), BarColumn(20), DownloadColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as progress:
        task = progress.add_task(title, total=total_bytes)
        yield lambda fetched: progress.update(task, completed=fetched)
        progress.update(task, completed=total_bytes)


def spinner(title: str) -> AbstractContextManager[object]:
    return Console(stderr=True).status(title)
