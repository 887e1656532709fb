import pytest
import yaml

from tests.support.checkout import ROOT
from underway.api import crds, route_crd

UPSTREAM = ROOT.parent / "shared/contracts/data/routes.crd.yaml"
WORDED_OTHERWISE = {"description", "pattern", "x-kubernetes-validations", "allOf", "anyOf"}


def shape(schema):
    kept = {key: value for key, value in schema.items() if key not in WORDED_OTHERWISE}
    kept |= {key: sorted(kept[key]) for key in ("enum", "required") if key in kept}
    if "properties" in kept:
        kept["properties"] = {name: shape(child) for name, child in kept["properties"].items()}
    if "items" in kept:
        kept["items"] = shape(kept["items"])
    return kept


def test_it_is_not_installed_with_our_own():
    assert route_crd()["metadata"]["name"] == "routes.route.openshift.io"
    assert {each["spec"]["group"] for each in crds()} == {"underway.dev"}


@pytest.mark.skipif(not UPSTREAM.exists(), reason="OpenShift's CRD is not beside the repository")
def test_it_has_the_fields_defaults_and_limits_of_openshifts():
    (ours,) = route_crd()["spec"]["versions"]
    (theirs,) = yaml.load(UPSTREAM.read_text(), yaml.CSafeLoader)["spec"]["versions"]
    assert shape(ours["schema"]["openAPIV3Schema"]) == shape(theirs["schema"]["openAPIV3Schema"])
    assert (ours["name"], ours["subresources"]) == (theirs["name"], theirs["subresources"])
    columns = [[each["name"] for each in version["additionalPrinterColumns"]] for version in (ours, theirs)]
    assert columns[0] == [*columns[1], "Age"]
