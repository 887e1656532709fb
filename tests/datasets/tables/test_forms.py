"""One table, as people and programs save it, always reads the same."""

import csv
import io
import json
import tracemalloc

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from underway.api.table import TableSettings
from underway.datasets.tables import open_table

TYPED = {"columns": {"rate": "decimal"}, "key": ("prefix",)}
CLEAN = "prefix,place_name,rate\n0041,Zürich,0.0240\n0044,Isle of Man,1.50\n001,Ohio,12\n"
HEADER, BODY = CLEAN.split("\n", 1)
ROWS = list(csv.DictReader(io.StringIO(CLEAN)))
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)

FORMS = {
    "UTF-8 with a mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "UTF-8 with two marks": ("\ufeff" + CLEAN).encode("utf-8-sig"),
    "UTF-16, big end first": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "decomposed accents": CLEAN.replace("ü", "u\u0308"),
    "CR": CLEAN.replace("\n", "\r"),
    "CR CR LF": CLEAN.replace("\n", "\r\r\n"),
    "no last break": CLEAN.rstrip(),
    "Ctrl-Z": CLEAN + "\x1a",
    "semicolons": CLEAN.replace(",", ";"),
    "pipes": CLEAN.replace(",", "|"),
    "sep=": "sep=~\n" + CLEAN.replace(",", "~"),
    "title": "Prices\n\n" + CLEAN,
    "title with a comma": "Prices, December\n" + CLEAN,
    "padded title": "Prices,,\nValid from,2026-12-01,\n,,\n" + CLEAN,
    "title with commas above semicolons": "Prices, fees, and more\n" + CLEAN.replace(",", ";"),
    "title with a year": "Price list 2026\n" + CLEAN,
    "captions": "Version,7,\nValid from,2026-12-01,\nMinimum:,0.5,1\n" + CLEAN,
    "header as a comment": "# " + CLEAN,
    "header also in a comment": f"# {HEADER}\n" + CLEAN,
    "comment": "# made by hand, today, twice\n" + CLEAN,
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "rows end with a delimiter": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "header's case and spaces": " PREFIX ,Place Name,Rate\n" + BODY,
    "padded cells": CLEAN.replace(",", " , ").replace(" of ", "\xa0of "),
    "padded quotes": "".join('"' + line.replace(",", '" , "') + '" \n' for line in CLEAN.splitlines()),
    "zeros guarded": CLEAN.replace("0041", '="0041"').replace("0044", "'0044"),
    "JSON": json.dumps(ROWS, indent=2),
    "JSON numbers": json.dumps(ROWS).replace('"0.0240"', "0.0240").replace('"1.50"', "1.50"),
    "JSON in an object": json.dumps({"about": {"a": [1]}, "rates": ROWS, "count": 3}),
    "JSON Lines": LINES.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
    "JSON names in other cases": LINES.replace("place_name", "placeName").replace(
        "placeName", "Place Name", 1
    ),
}


@pytest.mark.parametrize("table", [{}, TYPED], ids=["no settings", "typed"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_the_same(read, form, table):
    name = "prices.json" if form.startswith("JSON") else "prices.csv"
    assert read(FORMS[form], name, **table) == (ROWS, read(CLEAN, **table)[1])


@pytest.mark.parametrize(
    ("content", "table", "row"),
    [
        ("# region,name\nDE,Germany\nFR,France\n", {}, {"region": "DE", "name": "Germany"}),
        ("rate\n0,5\n1,25\n2,75\n", {}, {"rate": "0,5"}),
        ("Valid from;2026-12-01\nplan;rate\na;1\n", {}, {"plan": "a", "rate": "1"}),
        ("Seller,ACME\nUnit,EUR\n\nplan,rate\na,1\n", {"key": ("plan",)}, {"plan": "a", "rate": "1"}),
        ("Starts;2026-12-01\nplan;rate\na;1\n", {"key": ("plan",)}, {"plan": "a", "rate": "1"}),
        ("Roaming,2026\n\nplan,rate\na,1\n", {"key": ("plan",)}, {"plan": "a", "rate": "1"}),
        ("To;Acme\nAccount;4711\n\nplan;x;rate\na;b;1\n", {}, {"plan": "a", "x": "b", "rate": "1"}),
        ("code,name,sign\nUZS,Sum,\nUSD,Dollar,$\n", {}, {"code": "UZS", "name": "Sum", "sign": ""}),
        ("prefix,rate\n44,1,\n49,0.5,\n", {}, {"prefix": "44", "rate": "1"}),
        ("code,rate\n#31#,1\n*21#,2\n", {}, {"code": "#31#", "rate": "1"}),
        ('plan,rate\n"#one",1\n', {}, {"plan": "#one", "rate": "1"}),
        ("plan,n\nTotal Access,1\nb,2\nTotal Access,3\n", {}, {"plan": "Total Access", "n": "1"}),
        ("plan,n,x\nTotal Access,1,\nb,2,\nc,3,y\n", {}, {"plan": "Total Access", "n": "1", "x": ""}),
        ('plan,zone\na,=""\na,x\n', {"key": ("plan", "zone")}, {"plan": "a", "zone": ""}),
        ("a;b,c\nx;y,z\n", {"delimiter": "semicolon"}, {"a": "x", "b,c": "y,z"}),
        ('"Odd,title\nplan,2026\ngold,5\n', {"header_line": 2}, {"plan": "gold", "2026": "5"}),
        ("unitPrice\n0,5\n", {"columns": {"unit_price": "decimal"}}, {"unit_price": "0.5"}),
        ("rate\nzone,rate\nx,1\n", {"columns": {"rate": "integer"}}, {"zone": "x", "rate": "1"}),
        ('a,b\n"x\r\ny ""z""",\n', {}, {"a": 'x\ny "z"', "b": ""}),
        ("a,b\n0.25,North\n0.19,South\n0.2,East", {}, {"a": "0.25", "b": "North"}),
        ('{"a": true}\n{"a": null, "b": 1.0}', {"name": "a.JSONL"}, {"a": "true", "b": ""}),
    ],
)
def test_settings_and_odd_tables(read, content, table, row):
    assert read(content, **table)[0][0] == row


@pytest.mark.parametrize("text", [" a ", "10\xa0€", "u\u0308", "\u200ba", 'a, "b"\n'])
def test_what_is_in_quotes_is_kept_exactly(read, text):
    quoted = text.replace('"', '""')
    rows = [{"prefix": "01", "note": text, "rate": "0.5"}, {"prefix": "02", "note": "x y", "rate": "1"}]
    assert read(f'prefix,note,rate\n\n\n01 , "{quoted}" ," 0.5 "\n\n02, x\xa0y ,1\n', **TYPED)[0] == rows
    assert read(json.dumps(rows).replace("0.5", " 0.5 "), "a.json", **TYPED)[0] == rows


def test_the_checksum_is_of_the_content(read):
    def checksum(text, **more):
        return read(text, **TYPED | more)[1]

    first = checksum("prefix,rate\n01,0.50\n02,10\n")
    assert checksum("Rate;Prefix\n10,0;02\n,5;01\n") == first
    others = [
        checksum("prefix,rate\n01,10\n02,0.50\n"),
        checksum("prefix,rate\n01,0.50\n02,1\n"),
        checksum("prefix,rate\n1,0.50\n02,10\n"),
        checksum("prefix,rate\n01,0.50\n02,10\n", key=()),
        checksum("prefix,rate\n01,0.5\n02,10\n", columns={}),
    ]
    assert len({first, *others}) == 6


@settings(max_examples=30, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    texts=st.lists(st.text('ab ,;\t|"\\é😀', max_size=8).map(str.strip), min_size=1, max_size=5),
    delimiter=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-16"]),
)
def test_what_is_written_is_read(read, texts, delimiter, encoding):
    rows = [{"prefix": f"0{n}", "note": text, "rate": f"0.{n}"} for n, text in enumerate(texts)]
    writer = csv.DictWriter(written := io.StringIO(), list(rows[0]), delimiter=delimiter)
    writer.writeheader()
    writer.writerows(rows)
    for table in ({}, TYPED):
        assert read(written.getvalue().encode(encoding), **table)[0] == rows


def test_rows_may_lie_across_blocks(read):
    rows = [{"prefix": f"0{n}", "note": f'é"\n\n{"x" * (n % 97)}.', "rate": f"{n}.5"} for n in range(5000)]
    writer = csv.DictWriter(written := io.StringIO(), list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    assert read(written.getvalue(), **TYPED)[0] == rows
    assert read(json.dumps(rows), "a.json", **TYPED)[0] == rows


def test_padding_is_dropped_only_outside_quotes_that_lie_across_blocks(read):
    nested = 'a,"" ,b\n' * 9000 + "."
    assert read(f'id,note\n"1" ,"{nested}" \n')[0] == [{"id": "1", "note": nested.replace('""', '"')}]


def test_rows_are_not_kept_in_memory(tmp_path):
    file = tmp_path / "wide.csv"
    file.write_text("prefix,rate\n" + "".join(f"{n:0400},1.5\n" for n in range(20_000)))
    tracemalloc.start()
    try:
        open_table(file, TableSettings(**TYPED)).read()
        assert tracemalloc.get_traced_memory()[1] < file.stat().st_size / 3
    finally:
        tracemalloc.stop()
