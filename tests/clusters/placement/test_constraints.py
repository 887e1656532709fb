"""The operators, and the patterns of LIKE and UNLIKE."""

import itertools
import random
import re

import pytest

from underway.api import constraint_problems, parse_constraint
from underway.api.patterns import Pattern
from underway.clusters.placement.constraints import passes


@pytest.mark.parametrize(
    ("words", "used", "passing", "failing"),
    [
        (["UNIQUE"], "a", ["b"], ["a", None]),
        (["CLUSTER", "a"], "b", ["a"], ["b", "A", None]),
        (["CLUSTER"], "", ["a", "b"], [None]),
        (["CLUSTER", ""], "baa", ["b"], ["a", "c"]),
        (["CLUSTER"], [None], [], ["a", None]),
        (["GROUP_BY"], "a", ["a", "b"], [None]),
        (["GROUP_BY", "3"], "ab", ["c"], ["a", "b"]),
        (["GROUP_BY", "3"], "aabc", ["b", "c", "d"], ["a"]),
        (["GROUP_BY", "2"], ["a", None], ["a", "b"], [None]),
        (["MAX_PER", "2"], "aab", ["b", "c"], ["a", None]),
        (["LIKE", "rack-[1-3]"], "", ["rack-1"], ["rack-10", None]),
        (["UNLIKE", "rack-[1-3]"], "", ["rack-10", None], ["rack-1"]),
        (["LIKE", ""], "", [], ["", "a", None]),
        (["UNLIKE", ""], "", [None], ["", "a"]),
        (["IS", "0.80"], "", ["0.8"], ["0.80", None]),
        (["IS", "0.0025"], "", ["0.002"], ["0.003"]),
        (["IS", "100"], "", ["100"], ["1"]),
        (["IS", "0"], "", ["0"], [""]),
        (["IS", "9" * 63], "", ["9" * 63], []),
        (["IS", "1.2.0"], "", ["1.2.0"], ["1.2"]),
    ],
)
def test_operator(words, used, passing, failing):
    assert list(constraint_problems({"constraints": [["rack", *words]]})) == []
    constraint = parse_constraint(["rack", *words])
    assert [value for value in passing + failing if passes(constraint, value, list(used))] == passing


def random_pattern(chance, depth=0):
    def piece():
        atom = chance.choice(
            ["a", "b", ".", "[ab]", "[^a]", r"\d", r"\.", "(%s)", "(?:%s)"][: 9 if depth < 2 else 7]
        )
        repeat = chance.choice(["", "", "", "*", "+", "?", "*?", "{2}", "{0}", "{,2}", "{1,2}", "{2,}"])
        return (atom % random_pattern(chance, depth + 1) if "%" in atom else atom) + repeat

    return "|".join("".join(piece() for _ in range(chance.randrange(3))) for _ in range(chance.randint(1, 2)))


def test_patterns_agree_with_pythons():
    chance = random.Random(1)
    values = ["".join(each) for length in range(5) for each in itertools.product("ab1", repeat=length)]
    for text in [
        "^a$|^b+$",
        r"[a\]-]+",
        r"a\$",
        "a{01}b{1,02}",
        r"a\{,2}",
        *(random_pattern(chance) for _ in range(400)),
    ]:
        ours = Pattern(text)
        assert [v for v in values if ours.matches(v)] == [v for v in values if re.fullmatch(text, v)], text


@pytest.mark.parametrize(
    "text", ["(a+)+b", "(a|a)*b", "(.*){30}b", "(a?){60}a{60}b", "(" * 100 + "a" + ")*" * 100 + "b"]
)
def test_a_pattern_that_would_backtrack_for_years_is_answered(text):
    assert not Pattern(text).matches("a" * 63)


@pytest.mark.parametrize(
    "text",
    [
        *("(", ")", "[a", "a**", "a*+", "\\", "[z-a]", "a{3,1}", r"[\q]"),
        *(r"(a)\1", "(?=a)a", "a{1001}", r"\pL{1,253}", "(((a){99}){99}){99}"),
    ],
)
def test_a_pattern_is_refused(text):
    (problem,) = constraint_problems({"constraints": [["rack", "LIKE", text]]})
    assert problem.startswith("constraints[0][2]: ")
