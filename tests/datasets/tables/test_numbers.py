"""A number is read exactly, or not at all."""

import pytest

from underway.core import Refused


@pytest.fixture
def numbers(read):
    def run(cells, type_="decimal", delimiter=";", **settings):
        text = f"n{delimiter}id\n" + "".join(f'"{cell}"{delimiter}x\n' for cell in cells)
        return [row["n"] for row in read(text, columns={"n": type_}, **settings)[0]]

    return run


@pytest.mark.parametrize(
    ("cells", "settings", "expected"),
    [
        (["0,125", "1,234", "-3"], {}, ["0.125", "1.234", "-3"]),
        (["1,234", "0,5"], {}, ["1.234", "0.5"]),
        (["1.234", "1.234,50"], {}, ["1234", "1234.50"]),
        (["1,234", "1,234,567"], {}, ["1234", "1234567"]),
        (["1 234,5", "1\xa0234", "1'234'567"], {}, ["1234.5", "1234", "1234567"]),
        (["12,34,567.5"], {}, ["1234567.5"]),
        (["1.234"], {"delimiter": ","}, ["1.234"]),
        (["1,234"], {"decimal_mark": "point"}, ["1234"]),
        (["1,234"], {"decimal_mark": "comma"}, ["1.234"]),
        (["+.5", "5.", "007", "\u22122", "-0.0", "\uff11\uff0e5"], {}, ["0.5", "5", "7", "-2", "0.0", "1.5"]),
        (["1e-05", "1,20E-02", "4.75E+02"], {}, ["0.00001", "0.0120", "475"]),
        (["0.1234567890123456789012345678901234567890123"], {}, None),
        (["60.0", "060", "1,200.00"], {"type_": "integer"}, ["60", "60", "1200"]),
    ],
)
def test_what_is_clear(numbers, cells, settings, expected):
    assert numbers(cells, **settings) == (expected or cells)


@pytest.mark.parametrize(
    ("cells", "settings", "cause"),
    [
        (["5", "1,234"], {}, r"line 3, column 1 \(n\): '1,234' could be 1.234 or 1234. Set decimalMark"),
        (["1.234"], {}, "could be"),
        (["1,234"], {"delimiter": ","}, "could be"),
        (["0.5", "1,234"], {}, "could be"),
        (["1.234", "0,5"], {}, "could be"),
        (["1.000"], {"type_": "integer", "delimiter": ","}, "could be"),
        (["0.5", "0,5"], {}, "line 3.*'0.5' in the same file has a point"),
        (["1.234", "0,5"], {"delimiter": ","}, "in the same file has a point"),
        (["0,5"], {"decimal_mark": "point"}, "the setting decimalMark"),
        (["4.47E+11"], {}, "rounded by a spreadsheet"),
        (["19%"], {}, "percentage"),
        ([""], {}, "missing"),
        (["1.5"], {"type_": "integer"}, "not a whole number"),
        ([str(2**63)], {"type_": "integer"}, "64 bits"),
        (["1" * 101], {}, "100 characters"),
        *(
            ([cell], {}, "not a number")
            for cell in ("NaN", "$5", "(5)", "5-", "1,23,4", "1_0", "-", "1\n2", "1e999")
        ),
    ],
)
def test_what_is_not(numbers, cells, settings, cause):
    with pytest.raises(Refused, match=cause):
        numbers(cells, **settings)


def test_what_settles_the_mark_may_come_much_later(numbers):
    assert numbers(["1,234"] * 10_000 + ["0,5"]) == ["1.234"] * 10_000 + ["0.5"]
    with pytest.raises(Refused, match=r"line 10002, .* has a comma"):
        numbers(["0,5"] * 10_000 + ["0.5"])


def test_a_json_number_always_has_a_point(read):
    rows, _ = read(
        '[{"n": "1.234"}, {"n": 1.234}, {"n": 1E+3}]',
        "n.json",
        columns={"n": "decimal"},
        decimal_mark="comma",
    )
    assert [row["n"] for row in rows] == ["1234", "1.234", "1000"]
