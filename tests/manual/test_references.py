"""The pages that list what the code has keep up with it."""

import re

from tests.support.checkout import ROOT
from underway.api import crds
from underway.cli.catalogue import COMMANDS, GROUPS
from underway.install.reference import reference_page

DOCS = ROOT / "docs"


def test_the_resource_reference_is_current():
    assert (DOCS / "reference.md").read_text() == reference_page(), "run `make generate`"


def fields(schema):
    for name, child in schema.get("properties", {}).items():
        yield name, child
        yield from fields(child.get("items") or child.get("additionalProperties") or child)


def test_the_resource_reference_has_every_resource_field_and_rule_of_the_crds():
    page = reference_page().replace(r"\|", "|")
    for crd in crds():
        assert f"\n## {crd['spec']['names']['kind']}\n" in page
        for name, field in fields(crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]):
            if name not in ("apiVersion", "kind", "metadata"):
                rules = [rule["message"] for rule in field.get("x-kubernetes-validations", ())]
                said = [f"`{name}`", " ".join(field["description"].split()), field.get("pattern", ""), *rules]
                assert [each for each in said if each not in page] == []


def test_the_table_of_commands_has_every_command_and_no_other():
    cells = re.findall(r"^\| (`.*?) \| ", (DOCS / "commands.md").read_text(), re.MULTILINE)
    usages = [usage.split() for cell in cells for usage in re.findall("`(.*?)`", cell)]
    listed = {" ".join(words[: 2 if words[0] in GROUPS else 1]) for words in usages}
    assert listed == set(COMMANDS)
