"""The reading of a volume's fill, and of what is kept aside on it."""

import shutil
import subprocess

import pytest

from underway.agent.engine.impl.disk import DISK_SCRIPT, read_disk


def disk(folder):
    return read_disk(subprocess.check_output(["sh", "-c", DISK_SCRIPT], cwd=folder, text=True))


def test_df_is_understood(tmp_path):
    usage = shutil.disk_usage(tmp_path)
    assert disk(tmp_path).used == pytest.approx(usage.used / (usage.used + usage.free), abs=0.02)
    assert disk(tmp_path).set_aside == ()


def test_only_finished_copies_with_plain_names_are_listed(tmp_path):
    for name in ("set-aside", "set-aside-20270105T100000Z", "set-aside.new", "set-aside; rm -r x", "pgdata"):
        (tmp_path / name).mkdir()
    assert disk(tmp_path).set_aside == ("set-aside", "set-aside-20270105T100000Z")
