"""Tables in the forms that statistics programs and public bodies publish, which need no editing."""

import json

import pytest

from underway.api.table import TableSettings
from underway.core import Refused
from underway.datasets.tables import open_table, settings_problems

RATES = {"columns": {"rate": "decimal"}, "key": ("code",)}
ROWS = [{"code": "NO", "rate": "25"}, {"code": "CH", "rate": "8.1"}]
KEYED = {"NO": {"rate": 25}, "CH": {"rate": 8.1}}
NEXT = {"columns": {"next": "decimal"}, "optional": ("next",)}


@pytest.mark.parametrize("settings", [{}, RATES], ids=["no settings", "typed"])
@pytest.mark.parametrize(
    ("content", "names"),
    [
        ('"","code","rate"\n"1","NO",25\n"2","CH",8.1\n', "12"),
        (",code,rate\n0,NO,25\n7,CH,8.1\n", "07"),
        ("VAT\n\n;;code;rate\n;a;NO;25\n;b;CH;8.1\n", "ab"),
    ],
)
def test_an_unnamed_first_column_is_the_rows_name(read, content, names, settings):
    rows = [{"row_name": name} | row for name, row in zip(names, ROWS, strict=True)]
    assert read(content, **settings)[0] == rows


@pytest.mark.parametrize("settings", [{}, {"key": ("row_name",), "columns": {"rate": "decimal"}}])
def test_row_names_may_be_the_only_labels(read, settings):
    rows = [{"row_name": "NO", "rate": "25"}, {"row_name": "CH", "rate": "8.1"}]
    assert read(",rate\nNO,25\nCH,8.1\n", **settings)[0] == rows


@pytest.mark.parametrize("empty", ['""', ' "" ', '=""'])
def test_empty_quotes_are_a_part_of_a_key(read, empty):
    rows, _ = read(f'"code","class"\n"NO",{empty}\n"NO","food"\n', key=("code", "class"))
    assert rows == [{"code": "NO", "class": ""}, {"code": "NO", "class": "food"}]


@pytest.mark.parametrize("none", ["", '""', "NA", "n/a", "NaN", "NULL", "\\N"])
def test_an_optional_number_may_be_missing(read, none):
    rows, checksum = read(f"code;next\nNO;{none}\nCH;8,50\n", **NEXT)
    assert rows == [{"code": "NO", "next": ""}, {"code": "CH", "next": "8.50"}]
    assert checksum == read('[{"code": "NO"}, {"code": "CH", "next": 8.5}]', "a.json", **NEXT)[1]
    assert checksum != read("code;next\nNO;0\nCH;8,50\n", **NEXT)[1]


def test_optional_changes_nothing_in_a_file_without_gaps(read):
    assert read("code,next\nNO,1\n", **NEXT) == read("code,next\nNO,1\n", columns=NEXT["columns"])


@pytest.mark.parametrize("document", [KEYED, {"updated": "2026-12-01", "rates": KEYED, "count": 2}])
@pytest.mark.parametrize("indent", [None, 2])
def test_a_members_name_is_a_column(read, document, indent):
    content = json.dumps(document, indent=indent)
    assert read(content, "a.json", **RATES) == read(json.dumps(ROWS), "a.json", **RATES)
    assert read(content, "a.json")[0] == [{"row_name": row["code"], "rate": row["rate"]} for row in ROWS]


def test_the_members_name_stands_beside_a_key_that_the_rows_have(read):
    content = json.dumps({"1": ROWS[0], "2": ROWS[1]})
    assert read(content, "a.json", **RATES)[0][1] == {"row_name": "2"} | ROWS[1]


def test_one_member_is_a_row_if_the_settings_name_its_column(read):
    assert read('{"NO": {"rate": 25}}', "a.json", **RATES)[0] == ROWS[:1]


def test_members_are_read_one_at_a_time(read):
    rates = {f"C{n}": {"rate": n, "note": "x" * 600} for n in range(2000)}
    assert len(read(json.dumps({"rates": rates}), "a.json", **RATES)[0]) == 2000


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("land,2023,2024,2025\nNO,25,25,25\nCH,7.7,8.1,8.1\n", ["land", "2023", "2024", "2025"]),
        ("land;2025;2024\nNO;25,0;25,0\nCH;8,1;7,7\n", ["land", "2025", "2024"]),
        ("land,2015,2020,2025\nNO,25,25,25\nCH,8,7.7,8.1\n", ["land", "2015", "2020", "2025"]),
        ("VAT, by year\n\nland,2023,2024\nNO,25,25\nCH,7.7,8.1\n", ["land", "2023", "2024"]),
        ("year,2023,2024\nNO,25,25\nCH,7.7,8.1\n", ["year", "2023", "2024"]),
        (",2023,2024\nNO,25,25\nCH,7.7,8.1\n", ["row_name", "2023", "2024"]),
        ("land,2024-01,2024-02\nNO,25,25\nCH,7.7,8.1\n", ["land", "2024_01", "2024_02"]),
        (",2020,2024\nNO,2000,2100\nCH,2500,2600\n", ["row_name", "2020", "2024"]),
        ("land,2022,2023,2024\nNO,2000,2100,2150\nCH,2500,2600,2700\n", ["land", "2022", "2023", "2024"]),
    ],
)
def test_a_header_of_years_is_found(read, content, names):
    rows, _ = read(content)
    assert ([list(row) for row in rows], rows[0][names[0]]) == ([names, names], "NO")


@pytest.mark.parametrize(
    "content",
    [
        "bolt,1950,1960\nnut,2150,2300\n",
        "bolt,1950,1960\nnut,21,23\n",
        "bolt,1999,2000\nnut,950,975.50\n",
        "bolt,2001,2002,2003\nnut,3001,3002,3003\n",
        "bolt,1990,1995,1999\nnut,21,23,25\n",
        "bolt,2024-01,2024-02\nnut,2024-03,soon\npin,never,never\n",
    ],
)
def test_years_that_could_be_a_row_are_a_header_only_if_a_setting_says_so(read, content):
    with pytest.raises(Refused, match=r"line 1: .* looks like data.* headerLine"):
        read(content)
    assert read(content, header_line=1)[0][0]["bolt"] == "nut"
    assert read(content, key=("bolt",))[0][0]["bolt"] == "nut"


@pytest.mark.parametrize(
    ("name", "content", "settings", "note"),
    [
        ("a.csv", ",code,rate\n0,NO,25\n", {}, "the first column has no name, and is loaded as row_name"),
        (
            "a.csv",
            "land,2023,2024\nNO,25,25\n",
            {},
            "took line 1 for a header of years or dates, not for data",
        ),
        ("a.json", json.dumps(KEYED), {}, "each member is a row, and its name is loaded as row_name"),
        ("a.json", json.dumps(KEYED), RATES, "each member is a row, and its name is loaded as code"),
    ],
)
def test_a_note_says_which_name_a_column_was_given(tmp_path, name, content, settings, note):
    (tmp_path / name).write_text(content)
    assert open_table(tmp_path / name, TableSettings(**settings)).notes == [note]


@pytest.mark.parametrize(
    ("content", "settings", "cause"),
    [
        (",code,rate\n,NO,25\nnew,CH,8.1\n", {}, "line 3, column 1: 'new' is in a column that has no name"),
        (",code,rate\n0,NO,25\n1,CH,8\n2,Total,33\n", {}, "line 4, column 2 .* totals"),
        (",code,rate\n0,NO,25\n1,Subtotal,25\n2,CH,8\n", {}, "line 3, column 2 .* totals"),
        (",code,rate\n0,NO,25\n1,CH,8\nTotal,x,33\n", {}, "line 4, column 1 .* totals"),
        (",code,rate\n0,NO,25\n" * 2, {}, "line 2, column 1: '0' is in a column that has no name"),
        (",Rates\nland,2024\nNO,25\nCH,8\n", {}, "line 2: .* looks like data"),
        (",land,rate\n0,NO,25\n", RATES, "there is no column 'code'"),
        ('"a","b"\n"x",\n"x","y"\n', {"key": ("a", "b")}, 'line 2, column 2 .* merged cell.* write ""'),
        ('"a","b"\n"",""\n"x",""\n"x",""\n', {"key": ("a", "b")}, "line 4, .* duplicate key 'x', ''"),
        ('"a","b"\n"","1"\n', {"key": ("a",)}, "the key is empty"),
        ("code,next\nNO,\nCH,1\n", {"columns": NEXT["columns"]}, r"line 2, .* optional \(--optional\)"),
        ("code,next\nNO,NA\nCH,1\n", {"columns": NEXT["columns"]}, r"line 2, .* optional \(--optional\)"),
        ("code,next\nNO,\nCH,-\n", NEXT, r"line 3, column 2 \(next\): '-' is not a number"),
        ("Prices,2023,2024\nland,old,new\nNO,25,25\n", {}, "line 1: .* looks like data"),
        ("gold,2023,2024\nsilver,2020,2021\n", {}, "line 1: .* looks like data"),
        ("gold,2023,2024\nsilver,2020,\n", {}, "line 1: .* looks like data"),
        ("gold,1900,2000\nsilver,900,950\n", {}, "line 1: .* looks like data"),
        ("gold,2000\nsilver,950\n", {}, "line 1: .* looks like data.* headerLine"),
        ('{"code": {"0": "NO", "1": "CH"}, "rate": {"0": 25, "1": 8.1}}', {}, "column by column"),
        ('{"code": {"a": "NO"}, "rate": {"a": 25}}', {"key": ("code",)}, "column by column"),
        ('{"a": {"NO": 25, "CH": 8}, "b": {"NO": 12, "CH": 2}}', {"key": ("code",)}, "rows or columns"),
        ('{"rates": {"NO": 25, "CH": 8.1}}', {"key": ("code",)}, "rows or columns"),
        ('{"about": {"by": "us"}, "rates": {"NO": 25}}', {}, "rows or columns"),
        ('{"NO": {"rate": 25},\n"NO": {"rate": 15}}', RATES, "line 2, .* duplicate key 'NO'"),
        ('{"NO": {"rate": 25}, "CH": {"rate": {"food": 2}}}', {}, "'rate' holds an array or object"),
        ('{"NO": {"rate": {"food": 15}}, "CH": {"rate": 8}}', {}, "holds an array or object"),
        ('{"NO": {"rate": 25}, "CH": 8.1}', {}, "holds an array or object"),
        ('{"NO": {"row_name": 1}, "CH": {"row_name": 2}}', {}, "'row_name' is given twice"),
        ('{"NO": {"rate": 25}, "CH": {"rate": 8', {}, "ends too early"),
    ],
)
def test_what_only_looks_like_one_of_these_is_refused(read, content, settings, cause):
    with pytest.raises(Refused, match=cause):
        read(content, "a.json" if content.startswith("{") else "a.csv", **settings)


def test_only_a_number_outside_the_key_can_be_optional():
    columns = {"Next Rate": "decimal", "id": "integer", "note": "text"}
    settings = TableSettings(columns=columns, key=("id",), optional=("next_rate", "id", "note", "other"))
    assert [each.split()[1] for each in settings_problems(settings)] == ["'id'", "'note'", "'other'"]


def test_a_gap_in_an_optional_column_does_not_make_the_last_row_a_note(read):
    content = "land,next_rate\nFrance,20\nGermany,19\nUnited Kingdom,\n"
    rows, _ = read(content, columns={"next_rate": "decimal"}, optional=("next_rate",), key=("land",))
    assert rows[-1]["land"] == "United Kingdom"
