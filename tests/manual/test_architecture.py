"""docs/architecture.md and CONTRIBUTING.md describe the tree that there is."""

import ast
import re
import tomllib
from pathlib import Path

import pytest

from tests.support.checkout import ROOT

SOURCE = ROOT / "src/underway"


def described_layers():
    table = (ROOT / "docs/architecture.md").read_text().partition("## The code")[2]
    layers = []
    for layer, packages in re.findall(r"^\|([^|]*)\| (`[^|]*) \|", table, re.MULTILINE):
        if layer.strip():
            layers.append(set())
        layers[-1] |= {Path(each).stem for each in re.findall("`(.*?)`", packages)}
    return layers


def test_the_table_has_every_package_and_no_other():
    packages = {each.parent.name for each in SOURCE.glob("*/__init__.py")}
    modules = {each.stem for each in SOURCE.glob("[a-z]*.py")}
    assert set().union(*described_layers()) == packages | modules


def test_its_layers_are_those_that_are_enforced():
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    (layers,) = (each["layers"] for each in contracts if each["type"] == "layers")
    assert described_layers() == [set(each.split(" | ")) for each in layers]


@pytest.mark.parametrize("page", ["docs/architecture.md", "CONTRIBUTING.md"])
def test_every_path_that_is_named_exists(page):
    tops = "src", "tests", "chart", "docs", "benchmarks"
    present = {
        f"/{each.relative_to(ROOT)}" for top in tops for each in [ROOT / top, *(ROOT / top).rglob("*")]
    }
    named = re.findall(r"`(\w[\w/]*(?:/|\.(?:py|md|yaml|tpl)))`", (ROOT / page).read_text())
    assert named
    ends = {f"/{each.rstrip('/')}" for each in named if "NAME" not in each}
    assert [end for end in ends if not any(each.endswith(end) for each in present)] == []


def exported(package):
    found = re.search(
        r"^__all__ = (\[.*?\])", (package / "__init__.py").read_text(), re.MULTILINE | re.DOTALL
    )
    return ast.literal_eval(found[1]) if found else []


def test_a_package_takes_from_another_only_what_that_exports():
    imports = re.compile(r"^ *from underway\.([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)
    beyond = []
    for file in SOURCE.rglob("*.py"):
        for module, names in imports.findall(file.read_text()):
            top, inner = SOURCE / module.partition(".")[0], SOURCE / module.replace(".", "/")
            if top.is_dir() and top not in file.parents:
                offered = exported(inner if inner.is_dir() else top)
                taken = re.findall(r"(\w+)(?: as \w+)?", names.partition("#")[0])
                beyond += [
                    f"{file.relative_to(SOURCE)}: {module}.{each}" for each in taken if each not in offered
                ]
    assert beyond == []
