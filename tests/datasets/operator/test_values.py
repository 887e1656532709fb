"""What `underway validate` and Helm both make of datasets."""

import msgspec
import pytest

from tests.install.cases import ENTRY, one
from tests.install.helm import VERSIONS, HelmRefused, topology
from underway.api import TopologySpec
from underway.drivers import all_drivers
from underway.install.reading import read_values
from underway.install.validation import problems

MAP = "from: {configMap: c}"


def pricing(*fields, version="'1'", name="pricing", **entry):
    return one(f"datasets: {{{name}: {{{', '.join([f'version: {version}', *fields])}}}}}", **entry)


def needing(version, image):
    return pricing(MAP, f"minEngineVersion: '{version}'", image=image)


GOOD = {
    "a ConfigMap": pricing(MAP, "key: [plan, prefix]", "columns: {rate: decimal}"),
    "empty keys": pricing(MAP, "key: ", "columns: "),
    "an image": pricing("from: {image: 'r.example/tax:7', file: /a/b.csv, pullSecret: s, plainHttp: true}"),
    "a loader": pricing("from: {loader: 'l:1', command: [load, --all]}", "timeoutSeconds: 86400"),
    "numbers, not text": needing("9.9", "r.example:5000/valkey:v9.10-alpine@sha256:12"),
    "zeros left out": needing("9.0.0", "valkey:9"),
}
BAD = {
    "a number": (pricing(MAP, version="1.10"), "pricing.version", "quote it"),
    "a misspelt key": (pricing(MAP, "colums: {}"), "pricing.colums", "did you mean columns?"),
    "capitals": (pricing(MAP, name="Pricing"), "Pricing", "at most 20"),
    "a long name": (pricing(MAP, name="a" * 21), "a" * 21, "at most 20"),
    "no source": (pricing("from: {}"), "pricing.from", "exactly one"),
    "two sources": (pricing("from: {configMap: c, image: i}"), "pricing.from", "exactly one"),
    "a stray command": (
        pricing("from: {image: i, command: [a]}"),
        "pricing.from.command",
        "only with loader",
    ),
    "unread settings": (pricing("from: {loader: l}", "key: [a]"), "pricing.key", "does not read it"),
    "an earlier engine": (needing("9.1", "valkey:9.0.3"), "pricing.minEngineVersion", "is earlier"),
    "a floating tag": (needing("9.1", "valkey:9"), "pricing.minEngineVersion", "is earlier"),
    "a port, no tag": (needing("9", "r.example:5000/valkey"), "pricing.minEngineVersion", "gives no version"),
    "a commit as tag": (needing("9", "valkey:123abc"), "pricing.minEngineVersion", "gives no version"),
}


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "values.yaml").write_text(text)
        return tmp_path / "values.yaml"

    return save


@pytest.mark.programs
@pytest.mark.parametrize("case", GOOD)
def test_good_values_pass_both(saved, case):
    file = saved(GOOD[case])
    assert problems(read_values(file), all_drivers()) == []
    (entry,) = msgspec.convert(topology(VERSIONS[0], file), TopologySpec).subdomains
    assert entry.datasets["pricing"].version == "1"


@pytest.mark.programs
@pytest.mark.parametrize("case", BAD)
def test_a_fault_is_refused_by_both(saved, case):
    text, path, words = BAD[case]
    file = saved(text)
    (problem,) = problems(read_values(file), all_drivers())
    assert problem.startswith(f"{ENTRY}.datasets.{path}: ")
    assert words in problem
    with pytest.raises(HelmRefused) as refusal:
        topology(VERSIONS[1], file)
    by_the_schema = "/datasets/pricing" in str(refusal.value) and path.rpartition(".")[2] in str(
        refusal.value
    )
    assert problem in str(refusal.value) or by_the_schema
