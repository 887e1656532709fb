"""What is derived from the types keeps up with them."""

import re

import pytest

from underway.api import crds
from underway.drivers import all_drivers
from underway.install.chart import chart_folder, generated_files
from underway.install.values_schema import values_schema


def fields(schema, path=""):
    for name, child in schema.get("properties", {}).items():
        yield f"{path}.{name}".lstrip("."), child
        yield from fields(child.get("items") or child.get("additionalProperties") or child, f"{path}.{name}")


def test_the_generated_files_are_current():
    stale = [name for name, text in generated_files().items() if (chart_folder() / name).read_text() != text]
    assert not stale, "run `make generate`"


@pytest.mark.parametrize("crd", crds(), ids=lambda crd: crd["metadata"]["name"])
def test_every_field_of_a_resource_has_a_description(crd):
    found = dict(fields(crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]))
    assert "status.conditions.reason" in found
    # The API server describes these three itself.
    assert {path for path, field in found.items() if not field.get("description")} == {
        "apiVersion",
        "kind",
        "metadata",
    }


def test_the_reference_has_every_value_and_every_reserved_setting():
    page = "".join(each.read_text() for each in (chart_folder().parent / "docs").glob("*.md"))
    leaves = [path for path, field in fields(values_schema(all_drivers())) if "properties" not in field]
    names = [path.removeprefix("topology.subdomains.") for path in leaves]
    # The settings of pods and Services stand once, wherever they are given.
    names = [
        re.sub(r"^.*\b(pod\.\w+|resources\.\w+|storage\.\w+).*$|^read(?=S)", r"\1", name) for name in names
    ]
    names = [name.replace("Service.", "service.") for name in names]
    names += [name for driver in all_drivers().values() for name in driver.reserved_settings]
    assert [name for name in names if f"`{name}`" not in page] == []
