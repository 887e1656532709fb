"""Suppliers' files, from their bytes to what an application reads."""

import pytest

from underway.api.table import TableSettings
from underway.core import Refused
from underway.datasets.loading import load

pytestmark = pytest.mark.programs

RATES = {"columns": {"rate": "decimal"}, "key": ("code",)}
FILES = {
    "row-names.csv": (
        '"","code","rate"\n"1","NO",25\n"2","CH",8.1\n',
        RATES,
        [{"row_name": "1", "code": "NO", "rate": "25"}, {"row_name": "2", "code": "CH", "rate": "8.1"}],
    ),
    "empty-key.csv": (
        '"code","class","rate"\n"NO","","25.0"\n"NO","food","15.0"\n',
        RATES | {"key": ("code", "class")},
        [{"code": "NO", "class": "", "rate": "25.0"}, {"code": "NO", "class": "food", "rate": "15.0"}],
    ),
    "optional.csv": (
        "code,next,step,note\nNO,,,\nCH,8.5,1,x\n",
        {"columns": {"next": "decimal", "step": "integer"}, "optional": ("next", "step"), "key": ("code",)},
        [
            {"code": "NO", "next": None, "step": None, "note": ""},
            {"code": "CH", "next": "8.5", "step": 1, "note": "x"},
        ],
    ),
    "keyed.json": (
        '{"NO": {"rate": 25}, "CH": {"rate": 8.1}}',
        RATES,
        [{"code": "NO", "rate": "25"}, {"code": "CH", "rate": "8.1"}],
    ),
    "years.csv": (
        "code,2023,2024\nNO,25,25\nCH,7.7,8.1\n",
        {},
        [{"code": "NO", "2023": "25", "2024": "25"}, {"code": "CH", "2023": "7.7", "2024": "8.1"}],
    ),
}


@pytest.fixture
def load_tax(engine, tmp_path):
    def run(version, content, name="tax.csv", **settings):
        (tmp_path / name).write_bytes(content)
        return load(engine.destination, "tax", version, tmp_path / name, TableSettings(**settings))

    return run


@pytest.mark.parametrize("name", FILES)
def test_each_is_loaded_as_it_comes(engine, load_tax, name):
    content, settings, rows = FILES[name]
    load_tax("1", content.encode(), name, **settings)
    assert sorted(engine.rows("tax"), key=str) == sorted(rows, key=str)


def test_an_optional_number_comes_and_goes_between_versions(engine, load_tax):
    for version, rate in enumerate(["8.1", None, "0"]):
        load_tax(str(version), f"code,rate\nCH,{rate or ''}\n".encode(), **RATES, optional=("rate",))
        assert engine.rows("tax") == [{"code": "CH", "rate": rate}]


def test_what_was_loaded_from_a_code_page_stays_and_the_setting_gives_its_checksum(engine, load_tax):
    text = "code,name,rate\nDE,Straße,19\n"
    first, before = load_tax("1", text.encode(), **RATES), engine.writes()
    # The checksum that version 0.2.0 stored for this table in Windows-1252.
    assert first.checksum == "4fbea0e2672750893b0b220897f5725deb09ff0cb2ce41ac6f9c10716a1347cf"
    with pytest.raises(Refused, match=r"line 2 is not UTF-8 text. Set encoding"):
        load_tax("1", text.encode("cp1252"), **RATES)
    assert load_tax("1", text.encode("cp1252"), **RATES, encoding="windows-1252") == first
    assert (engine.rows("tax"), engine.writes()) == ([{"code": "DE", "name": "Straße", "rate": "19"}], before)
