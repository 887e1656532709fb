"""Other builds of Underway, for the lab to run."""

import shutil
from pathlib import Path

import underway


def edit(file, old, new):
    text = file.read_text()
    assert text.count(old) == 1, f"{old} in {file}"
    file.write_text(text.replace(old, new))


def copy_package(folder):
    return shutil.copytree(Path(underway.__file__).parent, folder / "underway")


def load_variant(lab, folder, tag, *edits):
    """Each edit is a file of the package, a text in it, and what takes its place."""
    package = copy_package(folder / tag)
    for file, old, new in edits:
        edit(package / file, old, new)
    lab.load_operator_image(package, tag)


def run_variant(site, component, tag=underway.__version__):
    site.kubectl(
        "set",
        "image",
        f"deployment/underway-{component}",
        f"{component}=underway:{tag}",
        "--field-manager=helm",
    )
    site.kubectl("rollout", "status", f"deployment/underway-{component}")
