"""The checkout, as a user who has cloned it has it."""

import os
import shutil
from pathlib import Path

ROOT = Path(__file__).parents[2]

_NOT_CLONED = shutil.ignore_patterns(
    ".git", ".venv", "__pycache__", ".*_cache", ".hypothesis", "build", "dist"
)


def copy_checkout(folder):
    return Path(shutil.copytree(ROOT, folder, ignore=_NOT_CLONED))


def plain_environment():
    """Nothing in it leads Python to this checkout."""
    return {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "VIRTUAL_ENV")}
