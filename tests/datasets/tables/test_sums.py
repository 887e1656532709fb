"""A last row of totals is known by its arithmetic, whatever its label."""

import pytest

from underway.core import Refused

PLANS = "plan,rate\ngold,12.50\nsilver,7.25\nbronze,3.10\n"


def column_of(numbers):
    return "plan,n\n" + "".join(f"p{row},{number}\n" for row, number in enumerate(numbers))


@pytest.mark.parametrize(
    ("content", "settings", "place"),
    [
        (PLANS + "Yhteensä,22.85\n", {}, "line 5, column 2"),
        (PLANS + "All plans,22.85\n", {"columns": {"rate": "decimal"}, "key": ("plan",)}, "line 5, column 2"),
        (PLANS + "All,22.849999999999998\n", {}, "line 5, column 2"),
        (PLANS + "free,NA\nnone,\nAll,22.85\n", {}, "line 7, column 2"),
        (PLANS + "refund,-20.00\nAll,2.85\n", {}, "line 6, column 2"),
        ("plan;rate\na;1.200,50 €\nb;7,25 €\nc;3,10 €\nAlle;1.210,85 €\n", {}, "line 5, column 2"),
        (",plan,n\n0,a,17\n1,b,40\n2,c,23\n3,All,80\n", {}, "line 5, column 3"),
        ("plan,mean,n\na,2,17\nb,4,40\nc,3,23\nAll,3,80\n", {}, "line 5, column 3"),
        pytest.param(column_of([*range(20_000), sum(range(20_000))]), {}, "line 20002, column 2", id="long"),
    ],
)
def test_a_last_row_that_adds_up_the_others_is_refused(read, content, settings, place):
    with pytest.raises(Refused, match=f"{place} .* is the sum of .* move it up if it is data"):
        read(content, **settings)


@pytest.mark.parametrize(
    "numbers",
    [
        (1, 2, 3),
        (0, 0, 0, 0, 0),
        (0, 0, 0, 19.99, 19.99),
        (12.34, 56.78, 69.12),
        (10, 20, 30, 60),
        (4.99, 9.98, 14.97, 29.94),
        (5, 10, 15, 20, 50, 100),
        (1, 2, 3, 4, 5, 6, 7, 28),
        (1, 1, 2, 4, 8, 16, 32, 64, 128),
        (17, -40, 23, 0),
        (12.50, 7.25, 3.10, 22.86),
        (500, *[1] * 60, 60),
    ],
)
def test_numbers_that_add_up_by_chance_are_data(read, numbers):
    assert len(read(column_of(numbers))[0]) == len(numbers)


def test_one_sum_among_many_numbers_is_chance(read):
    assert len(read("plan,x,y,n\na,2,5,17\nb,4,6,40\nc,3,1,23\nd,3,9,80\n")[0]) == 4


def test_a_bundle_at_the_price_of_its_parts_loads_from_any_other_line(read):
    assert len(read(PLANS.replace("bronze", "bundle,22.85\nbronze"))[0]) == 4
