"""What cannot be read for certain is refused, with its place and its cause."""

import contextlib
import json
import random

import pytest

from underway.api.table import TableSettings
from underway.core import Refused
from underway.datasets.tables import settings_problems
from underway.datasets.tables.impl.repeats import Repeats

TYPED = {"columns": {"rate": "decimal"}, "key": ("prefix",)}
GOOD = "prefix,name,rate\n01,North,0.010\n02,South,0.025\n"

ALWAYS = {
    "the file is empty": " \n,,\n",
    "line 1: there are no rows": "prefix,rate\n\n",
    "has no rows": "[ ]",
    "line 1: .* looks like data, not like": "01,0.5\n02,0.7\n",
    "line 1: .* looks like data": "01,0.5\nprefix,rate\n02,0.7\n",
    "line 1, column 3: 'Rate' is the name of an earlier": "prefix,rate,Rate\n01,1,2\n",
    "line 1, column 2: the column has no name": "prefix,,rate\n01,x,2\n",
    "line 2, column 3: 'x' is in a column that has no name": "prefix,rate,\n01,1,x\n",
    "line 1: found no comma": "prefix rate\n01 0.5\n",
    "single quotes": "'prefix','rate'\n'01','2'\n",
    "line 4, column 4: .* has 4 cells.* in quotes": GOOD + "03,East,0,5\n",
    "line 2, column 3: .* has 3 cells": "prefix,rate\n01,0,5\n02,0,7\n",
    "line 3, column 4: .* has 4 cells": "prefix,rate,note\n01,1,\n02,0,7,\n",
    "line 4, column 3: .* cut off": GOOD + "03,Ea",
    "line 6, column 3 .*'0.0' is shorter .* cut off": GOOD + "03,A,0.100\n04,B,0.125\n05,C,0.0",
    "line 4: a quote is never closed": GOOD + '03,"East,1\n04,West,2\n',
    "line 4: a quote is out of place": GOOD + '03,"East" End,1\n',
    "line 4, column 2: .* the next row": GOOD + '03,"East,1\n04,West",2\n',
    "line 6, column 1 .* rounded": GOOD + '03,"a\nb",1\n4.47E+11,East,1\n',
    "line 4, column 2 .* spreadsheet's error": GOOD + "03,#N/A,1\n",
    "line 4, .*'Total' looks like a row of totals": GOOD + "Total,All,0.035\n",
    "line 4, .*'Subtotal:' looks like": GOOD + "Subtotal:,All,0.035\n03,East,1\n",
    "line 4, .*'Sum' looks like": GOOD + "Sum,,0.035\n03,East,1\n",
    "line 4, .* a comment": GOOD + "# 03,East,1\n",
    "line 3, .*'#02' looks like a comment.* in quotes": GOOD.replace("02,", "#02,"),
    "line 4, .*'01 Total' looks like": GOOD + "01 Total,,3\n03,East,1\n",
    "line 3, .*'a Total' looks like": "prefix,rate\na,1\na Total,1\nb,2\n",
    "line 4, column 2 .*'Subtotal' looks like": GOOD + ",Subtotal,3\n03,East,1\n",
    **{
        f"line 4, .*'{label}' looks like": f"prefix;rate\na;1\nb;2\n{label};3\n"
        for label in ("Total TTC", "Total general", "Gesamtergebnis", "Razem")
    },
    "line 3, .*'Total .EUR.' looks like": "prefix,rate\na,1\nTotal (EUR),1\n",
    "line 1: 'Valid 30 days,10' looks like data": "Valid 30 days,10\nprefix,rate\na,20\nb,30\n",
    "line 2, column 4: 'DE,0,19,' has 4": "prefix,rate,note\nDE,0,19,\nAT,0,21,\n",
    "line 2, column 4: 'A,1,200.50,' has 4": "prefix,rate,note\nA,1,200.50,\nB,2,300.00,\n",
    "line 4, .* only numbers": GOOD + ",,0.035\n",
    "line 5, .* a note below the table": GOOD + "\nPrices exclude tax,,\n",
    "line 4, .* repeats the header": GOOD + GOOD,
    "line 2, column 13: the JSON ends too early": '[{"prefix": "01", "rate": 1},\n{"rate": 0.2',
    "line 1, column 10: this is not valid JSON": '[{"rate":.5}]',
    "line 1, column 2: each row must be an object": '[["prefix", "rate"], ["01", 1]]',
    "line 1: 'Rate' is given twice": '{"prefix": "01", "rate": 1, "Rate": 2}',
    "line 1: 'rate' holds an array or object": '[{"prefix": "01", "rate": {"day": 1}}]',
    "could be in 'a' or in 'b'": '{"a": [{"prefix": "01"}], "b": [{"rate": 1}]}',
    "more after the rows": '[{"prefix": "01"}]\n[{"rate": 1}]',
    "surrogate": '{"prefix": "\\ud800", "rate": 1}',
    "nested too deeply": "[" * 500_000,
    "line 4: the line is longer than the limit": GOOD + "x," * 600_000,
    "line 4: a cell is longer than the limit": GOOD + "03," + "x" * 140_000 + ",1\n",
    "the value is longer than the limit": '[{"prefix": "' + "x" * 2_000_000,
    "more than the limit of 256": "prefix,rate" + "".join(f",c{n}" for n in range(255)) + "\n",
    "longer than 63 bytes": "prefix,rate," + "é" * 32 + "\n01,1,x\n",
}


@pytest.mark.parametrize("settings", [{}, TYPED], ids=["no settings", "typed"])
@pytest.mark.parametrize("cause", ALWAYS)
def test_whatever_the_settings(read, cause, settings):
    with pytest.raises(Refused, match=cause):
        read(ALWAYS[cause], "a.json" if ALWAYS[cause][0] in "[{" else "a.csv", **settings)


@pytest.mark.parametrize(
    ("content", "settings", "cause"),
    [
        (
            "Prices,December\nzone,rate\na,1\nb,2\n",
            {},
            "line 1: the header could be .* or line 2.* headerLine",
        ),
        ("Zones,December\n\nzone,name\na,x\nb,y\n", {}, "line 1: the header could be .* or line 3"),
        ("zone,rate\n-,EUR\na,1\nb,2\n", {"key": ("zone",)}, "the header could be"),
        *(
            (content, settings, cause)
            for settings in ({}, {"columns": {"rate": "decimal"}})
            for content, cause in (
                (
                    "plan,cost\na,1.5\nb,2.5\n\nplan,rate,x\nc,3.5,1\nd,4.5,1\ne,5,1\n",
                    "line 1: .* another table",
                ),
                ("gold,44,1.5\n\nplan,prefix,rate\ngold,49,2.5\n", "line 1: .* looks like data"),
            )
        ),
        ("plan,rate\na,1.5\nb,2.5\n\nplan,rate,x\nc,3.5,10\nd,4.5,10\n", {}, "line 1: .* another table"),
        ("DE,Germany\n\nregion,name\nFR,France\n", {"key": ("region",)}, "line 1: .* looks like data"),
        ("# zone,name\nnorth,Oslo\nsouth,Rome\n", {}, "line 1: the header could be .* or line 2"),
        ("rate\n1.200\n950\n12.500\n", {"columns": {"rate": "decimal"}}, "could be 1.200 or 1200"),
        ("plan,zone,n\na,44,1\n,49,2\nb,1,3\n", {"key": ("plan", "zone")}, "line 3, column 1 .* merged cell"),
        (GOOD + '"03 ",East,1\n', TYPED, "line 4, .* white space around it"),
        ('{"prefix": " 01", "rate": 1}', TYPED | {"name": "a.json"}, "white space around it"),
        (GOOD + "0\xa03,East,1\n", TYPED, "line 4, .* invisible no-break space"),
        (GOOD + "u\u0308,East,1\n", TYPED, "line 4, .* NFC"),
        ("a;b,c\nx;y,z\n", {}, "could be separated by .* delimiter"),
        (GOOD, {"header_line": 9}, "line 9: there is no header here"),
        (GOOD, {"columns": {"cost": "decimal"}}, "no column 'cost'. The file has 'prefix', 'name', 'rate'"),
        (GOOD, {"key": ("name", "Name")}, "names a column twice"),
        (GOOD, {"encoding": "base64"}, "'base64' is unknown"),
        (GOOD + "\n01,East,1\n", TYPED, r"line 5, column 1 \(prefix\): duplicate key '01', also on line 2"),
        ("rate,x\n0.5,a\n0.50,b\n", {"columns": {"rate": "decimal"}, "key": ("rate",)}, "duplicate key"),
        (GOOD + ",East,1\n", TYPED, "line 4, .* the key is empty"),
        (GOOD + "0" * 501 + ",East,1\n", TYPED, "limit of 500"),
        (GOOD, {"columns": {"prefix": "integer"}, "key": ("prefix",)}, "'01' would lose its zeros"),
    ],
)
def test_under_some_settings(read, content, settings, cause):
    with pytest.raises(Refused, match=cause):
        read(content, **settings)


def test_settings_are_checked_without_a_file():
    bad = TableSettings(encoding="ansi", key=("a b", "A_B"), columns={"x": "text", "X": "text"})
    assert [each.partition(":")[0] for each in settings_problems(bad)] == ["encoding", "columns", "key"]
    assert not list(settings_problems(TableSettings(encoding="windows-1250", **TYPED)))


def test_repeats_are_found_across_spills():
    with Repeats() as repeats:
        for start in range(-150_000, 150_000, 50_000):
            repeats.add(range(start, start + 50_000))
        assert repeats.found() == set()
    with Repeats() as repeats:
        for hashes in (range(140_000), [-5, 7], range(200_000, 340_000), [-5, 200_001]):
            repeats.add(hashes)
        assert repeats.found() == {-5, 7, 200_001}


def test_a_damaged_file_is_read_or_refused_and_nothing_else(read):
    draw = random.Random(1)
    samples = [GOOD, "T;;\n" + GOOD.replace(",", ";"), json.dumps({"r": [{"prefix": "01", "rate": 0.5}] * 2})]
    for _ in range(400):
        data = bytearray(draw.choice(samples).encode())
        name = "a.json" if data.startswith(b"{") else "a.csv"
        for _ in range(draw.randint(1, 5)):
            at = draw.randrange(len(data) + 1)
            data[at : at + draw.choice([0, 1, 9])] = [draw.choice(b"\"',;\t\n\r []{}:.-eE0#=\xfc\xc3\0\x1a")]
        with contextlib.suppress(Refused):
            read(bytes(data), name, **draw.choice([{}, TYPED, {"header_line": 2}]))
