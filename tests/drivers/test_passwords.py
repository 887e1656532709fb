"""Which passwords count, given the Secret and the operators' copy."""

import pytest

from underway.drivers import all_drivers, password_problem, passwords_in_force

KEPT = {"password": b"old", "operator-password": b"op", "replication-password": b"re"}
IN_FORCE = {"password": "old", "operator-password": "op", "replication-password": "re"}


@pytest.mark.parametrize("driver", ["valkey", "postgres"])
@pytest.mark.parametrize(
    ("given", "kept", "expected"),
    [
        (KEPT | {"password": b"new"}, KEPT, IN_FORCE | {"password": "new"}),
        (KEPT | {"password": b"new\n"}, KEPT, IN_FORCE),
        (KEPT | {"operator-password": b"x", "replication-password": b"\xff"}, KEPT, IN_FORCE),
        ({"password": b"new", "note": b"mine"}, KEPT, IN_FORCE | {"password": "new"}),
        ({}, KEPT, IN_FORCE),
        (KEPT | {"password": b"has worked"}, {}, IN_FORCE | {"password": "has worked"}),
        ({"password": b"new"}, {}, {"password": "new"}),
    ],
)
def test_only_the_applications_password_can_be_changed(driver, given, kept, expected):
    assert passwords_in_force(all_drivers()[driver], given, kept) == expected


@pytest.mark.parametrize(
    ("password", "problem"),
    [
        (b"", "empty"),
        (b"x" * 513, "over 512"),
        (b"echoed\n", "line break"),
        (b"a\nuser x on nopass", "printable"),
        (b"two words", "space"),
        (b'a"b', "quotation"),
        (b"a'b", "quotation"),
        ("pä".encode(), "ASCII"),
        (b"a$underway", "$underway"),
    ],
)
def test_a_password_with_which_an_engine_could_not_start_is_named(password, problem):
    assert problem in password_problem(password)


def test_any_other_symbol_will_do():
    assert password_problem(rb"~!@#$%^&*()_+`-={}|[]\:;<>?,./") is None
