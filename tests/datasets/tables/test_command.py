"""`underway dataset check`, as a person runs it."""

import json
import subprocess
import sys

import pytest

from underway.cli.dataset import check
from underway.core import Refused


def run(file, *flags):
    command = [sys.executable, "-m", "underway.cli", "dataset", "check", file, *flags]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.fixture
def file(tmp_path):
    (tmp_path / "p.csv").write_text(
        "Prices\nPlan;Prefix;Rate;Step\na;01;0,10000000000000000001;60\n\x1bb;01;2;1\n"
    )
    return tmp_path / "p.csv"


def test_json_has_exact_decimals(file):
    flags = ["--column", "rate=decimal", "--column", "step=integer", "--key", "plan,prefix"]
    shown = json.loads(run(file, *flags, "-n", "any", "-o", "json").stdout)
    assert shown["columns"] == ["plan", "prefix", "rate", "step"]
    assert shown["rows"][0] == {"plan": "a", "prefix": "01", "rate": "0.10000000000000000001", "step": 60}


def test_json_has_null_for_a_gap_in_an_optional_column(tmp_path):
    (file := tmp_path / "p.csv").write_text("plan,rate,step\na,,0\nb,0.5,\n")
    flags = ["--column", "rate=decimal", "--column", "step=integer", "--optional", "rate,step"]
    rows = json.loads(run(file, *flags, "-o", "json").stdout)["rows"]
    assert rows == [{"plan": "a", "rate": None, "step": 0}, {"plan": "b", "rate": "0.5", "step": None}]


def test_a_bad_file_gives_one_line_and_no_rows(file):
    done = run(file, "--key", "prefix", "-o", "json")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert done.stderr.startswith("underway: p.csv: line 4, column 2 (prefix): duplicate key '01'")


def test_with_no_flags_it_says_what_it_decided(file, capsys):
    check(file)
    out, notes = capsys.readouterr()
    assert "\\x1bb" in out
    assert "rows: 2" in out
    assert "header on line 2" in notes
    assert "--column rate=decimal" in notes


@pytest.mark.parametrize(
    ("name", "flags", "cause"),
    [
        ("none.csv", {}, "No such file"),
        (".", {}, "not a regular file"),
        ("p.csv", {"column": ("rate=float",)}, "NAME=decimal"),
        ("p.csv", {"header_line": -1}, "headerLine"),
    ],
)
def test_mistakes_in_the_command(file, name, flags, cause):
    with pytest.raises(Refused, match=cause):
        check(file.parent / name, **flags)
