"""How an account gets from one password to the next, and what may be declared."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from underway.drivers import Account, Credential, all_drivers, entry_problems
from underway.masters.topology.rotation import can_overlap, expired, following, prolonged, promoted, rotated

NOW = datetime(2027, 1, 5, tzinfo=UTC)
RULES = {name: driver.capabilities.users for name, driver in all_drivers().items()}
OLD, NEW, ALTERNATE = Credential("app", "old"), Credential("app", "new"), Credential("app_alt", "new")


def works(account, rules, login):
    """As an engine judges it. One that has one password for each login keeps the first."""
    same = [each for each in account.accepted if each.username == login.username]
    return login in (same[:1] if rules.alternate_suffix else same)


@pytest.mark.parametrize(
    ("driver", "given", "overlaps"),
    [("valkey", NEW, True), ("postgres", NEW, False), ("postgres", ALTERNATE, True), ("custom", NEW, False)],
)
def test_a_changed_secret_overlaps_where_the_engine_can(driver, given, overlaps):
    account = following(Account(current=OLD), given, can_overlap(RULES[driver], OLD, given), NOW)
    assert (account.current, account.next, account.abrupt) == (
        (OLD, given, False) if overlaps else (given, None, True)
    )


def test_an_edit_that_is_taken_back_is_dropped_but_a_rotation_is_not():
    edited = following(Account(current=OLD), NEW, True, NOW)
    assert following(edited, OLD, True, NOW) == Account(current=OLD)
    rotating = rotated(Account(current=OLD), "app", "new", RULES["postgres"], None)
    assert following(rotating, OLD, True, NOW).next == ALTERNATE
    assert rotated(rotating, "app", "newer", RULES["postgres"], None) == rotating


@pytest.mark.parametrize(("asked", "lasts_s"), [(None, 600), (0, 0), (30, 30)])
def test_the_old_password_lasts_for_the_grace_period(asked, lasts_s):
    account = promoted(rotated(Account(current=OLD), "app", "new", RULES["valkey"], asked), 600, NOW)
    ends = NOW + timedelta(seconds=lasts_s)
    assert (expired(account, ends - timedelta(seconds=1)).previous, expired(account, ends).previous) == (
        OLD,
        None,
    )


@pytest.mark.parametrize("driver", ["valkey", "postgres"])
@pytest.mark.parametrize("seed", range(20))
def test_whatever_the_secret_has_works_at_every_step_of_any_series_of_rotations(driver, seed):
    chance, rules, account, secret, date = random.Random(seed), RULES[driver], Account(current=OLD), OLD, NOW
    for step in range(200):
        match chance.choice(["rotate", "advance", "advance", "wait"]):
            case "rotate":
                account = rotated(account, "app", f"password-{step}", rules, chance.choice([None, 0]))
            case "advance" if account.next and account.in_secret:
                account = promoted(account, 600, date)
            case "advance" if account.next:
                secret = account.next
            case "wait":
                date += timedelta(seconds=400)
        account = expired(following(account, secret, can_overlap(rules, account.current, secret), date), date)
        assert works(account, rules, secret)
        assert works(account, rules, account.current)
        assert not account.abrupt
    assert account.changes > 5


def user(name="analyst", access="read", **more):
    return {"name": name, "access": access, **more}


@pytest.mark.parametrize(
    ("driver", "declared", "problem"),
    [
        (
            "valkey",
            {"users": [user(access="replication")]},
            "users[0].access: the valkey driver has no replication",
        ),
        ("valkey", {"users": [user("follower-s1-e2")]}, "uses itself"),
        ("valkey", {"users": [user("default")]}, "uses itself"),
        ("valkey", {"users": [user("two words")]}, "has a space"),
        ("valkey", {"users": [user(databases=["app"])]}, "give patterns in `keys`"),
        ("valkey", {"databases": [{"name": "app"}]}, "databases: the valkey driver has none"),
        ("postgres", {"users": [user("replicator")]}, "uses itself"),
        ("postgres", {"users": [user("pg_monitor")]}, "uses itself"),
        ("postgres", {"users": [user("/.*")]}, "slash"),
        ("postgres", {"users": [user("é" * 30)]}, "over 59 bytes"),
        ("postgres", {"users": [user(), user()]}, "users[1].name: 'analyst' is declared twice"),
        ("postgres", {"users": [user(), user("analyst_alt")]}, "would share a login"),
        ("postgres", {"users": [user("a_b"), user("a-b")]}, "would share the name of a Secret"),
        ("postgres", {"users": [user(keys=["a*"])]}, "name `databases` instead"),
        ("postgres", {"users": [user(databases=["reports"])]}, "'reports' is not among"),
        ("postgres", {"databases": [{"name": "postgres"}]}, "PostgreSQL's own"),
        ("postgres", {"databases": [{"name": "host=elsewhere"}]}, "connection string"),
        (
            "postgres",
            {"users": [user('a"; DROP', databases=["app", "x y"])], "databases": [{"name": "x y"}]},
            None,
        ),
    ],
)
def test_what_may_be_declared(driver, declared, problem):
    found = list(entry_problems(all_drivers()[driver], {"driver": driver, **declared}))
    assert [problem in each for each in found] == ([True] if problem else [])


def test_a_previous_password_can_be_kept_from_running_out():
    date = datetime(2030, 1, 1, tzinfo=UTC)
    changing = Account(current=Credential("", "old"), next=Credential("", "new"))
    account = promoted(changing, 300, date)
    assert prolonged(account, 300, date + timedelta(seconds=100)) == account
    later = date + timedelta(days=1)
    assert expired(prolonged(account, 300, later), later).previous == changing.current
    assert expired(account, later).previous is None
