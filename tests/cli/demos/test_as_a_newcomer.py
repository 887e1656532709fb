"""The ways in: the README's commands in a fresh clone, and the package in an empty virtual environment."""

import json
import subprocess
import sys

import pytest

from tests.support.checkout import ROOT, copy_checkout, plain_environment
from tests.support.pages import bash, make_lines
from underway.lab import lab_remains

pytestmark = [pytest.mark.lab, pytest.mark.soak, pytest.mark.timeout(1500)]


class Newcomer:
    """Has an empty virtual environment, and works in an empty folder."""

    def __init__(self, folder):
        self._folder = folder
        folder.mkdir()
        self.run(sys.executable, "-m", "venv", "--without-pip", "venv")

    def run(self, *argv, **how):
        how = {"check": True, "stdout": subprocess.PIPE} | how
        return subprocess.run(argv, cwd=self._folder, env=plain_environment(), text=True, **how)

    def install(self, requirement):
        pip = sys.executable, "-m", "pip", "--python", "venv/bin/python", "install", "--quiet", "--no-compile"
        self.run(*pip, "--constraint", ROOT / "constraints.txt", requirement)

    def sees_the_demo(self, *flags):
        print(result := json.loads(self.run("venv/bin/underway", "demo", "-o", "json", *flags).stdout))
        assert result["acknowledged"] > 0
        assert (result["lost"], result["refused"]) == (0, 0)


def test_from_the_wheel(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, ROOT], check=True
    )
    (wheel,) = tmp_path.glob("underway-*.whl")
    user = Newcomer(tmp_path / "home")
    user.install(wheel)
    refusal = user.run("venv/bin/underway", "demo", check=False, stderr=subprocess.PIPE)
    assert refusal.returncode == 1
    assert "underway[lab]" in refusal.stderr.splitlines()[-1]
    user.install(f"{wheel}[lab]")
    user.sees_the_demo("--keep")
    again = user.run("venv/bin/underway", "lab", "exec", "--", "venv/bin/underway", "install", "-o", "json")
    assert json.loads(again.stdout)["subdomains"] == ["s1"]


def test_from_a_git_url(tmp_path):
    clone = copy_checkout(tmp_path / "clone")
    git = "git", "-C", clone, "-c", "user.name=test", "-c", "user.email=test@example.com"
    for command in ["init", "--quiet"], ["add", "."], ["commit", "--quiet", "--message=All"]:
        subprocess.run([*git, *command], check=True)
    user = Newcomer(tmp_path / "home")
    # Older pips want a host in the URL.
    user.install(f"underway[lab] @ git+file://localhost{clone}")
    user.sees_the_demo()
    assert lab_remains() == []


def test_the_make_commands_of_the_readme(tmp_path):
    """All but `make test`, which cannot run itself."""
    lines = [line for target, line in make_lines("README.md").items() if target != "test"]
    clone = copy_checkout(tmp_path / "clone")
    print(said := subprocess.check_output(bash(lines), cwd=clone, env=plain_environment(), text=True))
    assert "Writes lost          0" in said
