"""The commands in the README and the quick start, as they stand there."""

import os
import re
import shutil
import subprocess

import pytest

from tests.support.checkout import ROOT
from tests.support.pages import bash, blocks, cluster_lines, make_lines, underway_commands
from tests.support.site import Site
from tests.support.waiting import until
from underway import __version__
from underway.cli.parser import parser
from underway.drivers import capabilities_of

PAGES = "README.md", "docs/quickstart.md", "docs/install.md"


@pytest.mark.parametrize("page", PAGES)
def test_every_command_parses(page):
    for block in blocks(page):
        assert block.excuse is None or block.excuse.strip(), "the comment must give the reason"
        for arguments in (each for line in block.lines for each in underway_commands(line)):
            parser().parse_args(arguments, exit_on_error=False, print_error=False)


def test_make_test_is_what_ci_runs():
    """It cannot run itself."""
    assert "test" in make_lines("README.md")
    recipe = subprocess.check_output(["make", "--dry-run", "test"], cwd=ROOT, text=True)
    assert re.findall(r"pytest .*-m '(.*)'", recipe) == ["not lab and not soak", "lab and not soak"]
    assert "exec make test" in (ROOT / ".ci/run").read_text().splitlines()
    assert os.access(ROOT / ".ci/run", os.X_OK)


def follow(page, lab, folder):
    """All that the commands print."""
    both = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run(bash(cluster_lines(page)), cwd=folder, env=lab.environment(), text=True, **both)
    print(done.stdout)
    assert done.returncode == 0
    return done.stdout


@pytest.fixture
def pushed(lab, tmp_path_factory):
    """The nodes have the lab's image under the name that the reader would have pushed."""
    name = f"registry.example.com/underway:{__version__}"
    lab.load_files_image(tmp_path_factory.mktemp("nothing"), name, on_operator=True)
    until(lambda: "data" not in namespaces(lab), "the namespace of an earlier test to go", 120)


@pytest.mark.lab
def test_the_readme_and_then_the_quick_start(lab, pushed, tmp_path):
    assert "Ready: s1" in follow("README.md", lab, tmp_path)
    assert follow("docs/quickstart.md", lab, tmp_path).count("Writes lost          0") == 2
    assert (tmp_path / "values.yaml").read_text() != (tmp_path / "values.yaml.old").read_text()


@pytest.mark.lab
@pytest.mark.soak
def test_the_page_on_installing(lab, pushed, tmp_path):
    (tmp_path / "chart").symlink_to(ROOT / "chart")
    shutil.copy(capabilities_of("valkey").starter, tmp_path / "values.yaml")
    site = Site(lab, namespace="data")
    try:
        follow("docs/install.md", lab, tmp_path)
        assert site.condition("subdomain", "s1", "Ready")["status"] == "True"
    finally:
        site.discard()


def namespaces(lab):
    names = "kubectl", "get", "namespaces", "-o", "jsonpath={.items[*].metadata.name}"
    return subprocess.check_output(names, env=lab.environment(), text=True).split()
