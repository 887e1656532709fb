"""The reading of a volume's fill."""

import shutil
import subprocess

import pytest

from underway.engine.impl.health_checker import DISK_COMMAND, disk_used


def test_df_is_understood(tmp_path):
    usage = shutil.disk_usage(tmp_path)
    output = subprocess.check_output(DISK_COMMAND, cwd=tmp_path, text=True)
    assert disk_used(output) == pytest.approx(usage.used / (usage.used + usage.free), abs=0.02)
