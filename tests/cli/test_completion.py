"""Completion: the candidates, and the scripts in their shells."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.command import underway
from underway.cli.candidates import answer


@pytest.fixture(autouse=True)
def kubeconfig(tmp_path, monkeypatch):
    contexts = [{"name": name, "context": {"cluster": "gone"}} for name in ("west", "w$(id)", "east")]
    (tmp_path / "config").write_text(json.dumps({"clusters": [], "contexts": contexts}))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("sw", "switchover :4"),
        ("-n data rel", "release :4"),
        ("release ", "wait inspect :4"),
        ("status --w", "--watch :4"),
        ("status --watch -o ", "text json :4"),
        ("status --output=j", "--output=json :4"),
        ("lab fault --cluster c1 c", "cut :4"),
        ("lab fault cut ", ":4"),
        ("validate a.yaml ", ":0"),
        ("report --file ", ":0"),
        ("drill s1 -- ", ":0"),
        ("status --context w", "west :4"),
        ("--context e", "east :4"),
        ("why --context west ", ":4"),
        ("nonsense ", ":4"),
    ],
)
def test_the_candidates(line, offered):
    assert [each.partition("\t")[0] for each in answer(line.split(" ")).split("\n")] == offered.split()


_TRIALS = {
    "bash": 'COMP_LINE="underway lab e"; COMP_POINT=14; _underway; echo "${COMPREPLY[@]}"',
    "zsh": "words=(underway lab e); CURRENT=3; _describe() { print -r -- ${${(P)2}%%:*} }; _underway",
    "fish": "complete -C 'underway lab e' | cut -f 1",
}


@pytest.mark.programs
@pytest.mark.parametrize("shell", _TRIALS)
def test_a_shell_completes(shell):
    if not shutil.which(shell):
        pytest.skip(f"there is no {shell}")
    script = "compdef() {}\n" * (shell == "zsh") + underway("completion", shell).stdout + _TRIALS[shell]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    assert subprocess.check_output([shell, "-c", script], env=os.environ | {"PATH": path}) == b"exec\n"


def test_the_two_programs_that_kubectl_runs():
    def run(program, *argv):
        return subprocess.check_output([Path(sys.executable).with_name(program), *argv], text=True)

    assert "  kubectl underway COMMAND" in run("kubectl-underway", "--help")
    assert run("kubectl_complete-underway", "lab", "d") == "down\tRemove it\n:4\n"
