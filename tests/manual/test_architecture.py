"""docs/architecture.md and CONTRIBUTING.md describe the tree that there is."""

import ast
import functools
import re
import tomllib
from pathlib import Path

import pytest

from tests.support.checkout import ROOT

SOURCE = ROOT / "src/underway"


def described_layers():
    table = (
        (ROOT / "docs/architecture.md").read_text().partition("## The code")[2].partition("| To follow")[0]
    )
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
    (layers,) = (each["layers"] for each in contracts if each.get("containers") == ["underway"])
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


@functools.cache
def exported(package):
    file = package / "__init__.py" if package.is_dir() else package.with_suffix(".py")
    found = file.exists() and re.search(r"^__all__ = (\[.*?\])", file.read_text(), re.MULTILINE | re.DOTALL)
    return ast.literal_eval(found[1]) if found else []


def provider(module):
    """The innermost package around the module that has an interface, which is its `__all__`."""
    path = SOURCE / module.replace(".", "/")
    around = (each for each in (path, *path.parents) if SOURCE in each.parents and "impl" not in each.parts)
    return next(filter(exported, around), None)


def imports_beyond_interfaces(file, text):
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("underway."):
            module = node.module.removeprefix("underway.")
            if (package := provider(module)) and package not in (*file.parents, file.with_suffix("")):
                private = "impl" in module.split(".")
                whole = module.rpartition(".")[2] in exported(package) and not private
                names = (each.name for each in node.names if not whole or each.name.startswith("_"))
                beyond = (each for each in names if private or each not in exported(package))
                yield from (
                    f"{module}.{each}" for each in beyond if provider(f"{module}.{each}") != package / each
                )


def test_a_package_takes_from_another_only_what_that_exports():
    found = {file: list(imports_beyond_interfaces(file, file.read_text())) for file in SOURCE.rglob("*.py")}
    assert {file: beyond for file, beyond in found.items() if beyond} == {}


@pytest.mark.parametrize(
    ("line", "beyond"),
    [
        ("from underway.core.kube import Pod", []),
        ("from underway.clusters.link.messages import Probe, _Message", ["clusters.link.messages._Message"]),
        ("from underway.core.kube.pods import PodStatus", ["core.kube.pods.PodStatus"]),
        ("from underway.core.kube.impl.config import context_names", ["core.kube.impl.config.context_names"]),
    ],
)
def test_such_an_import_is_found(line, beyond):
    assert list(imports_beyond_interfaces(SOURCE / "cli/status.py", line)) == beyond
