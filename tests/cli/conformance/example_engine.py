"""The example charging engine, as it is and with one fault put in."""

import shutil
import sys

from underway.cli.conformance import Implementation
from underway.install import chart_folder

EXAMPLE = chart_folder().parent / "examples/charging/engine"
PYTHON = sys.executable, "-BS"


def example(folder=EXAMPLE):
    engine, client = (*PYTHON, str(folder / "processing.py")), (*PYTHON, str(folder / "check_client.py"))
    return Implementation(engine=engine, client=client, self_fence_s=0)


def altered(folder, *changes):
    """Each change is a text in processing.py, and what takes its place."""
    shutil.copytree(EXAMPLE, folder)
    source = (folder / "processing.py").read_text()
    for old, new in changes:
        assert source.count(old) == 1, old
        source = source.replace(old, new)
    (folder / "processing.py").write_text(source)
    return example(folder)
