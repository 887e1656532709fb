"""Planned work is no alarm, and what is unknown is not zero."""

from datetime import UTC, datetime

import pytest

from tests.cli.explaining.reports import EARLIER, ago, cluster, condition, release, report, subdomain, waiting
from underway.api import Member, timestamp
from underway.cli.explaining.cause import worst_of
from underway.cli.explaining.wording import later
from underway.cli.screen import Screen
from underway.cli.status_text import outage, render
from underway.masters.topology.impl.publisher import where_last_seen

UPGRADING = release(waiting("Upgrading"), "Succeeded", "InProgress")
OWN_CHART = release(waiting("UpgradingChart"), "Succeeded", charts=["underway"])


def silence(of):
    """As the masters record it, with their own patience of 30 s long past."""
    return waiting("AgentSilent", f"the agent of {of} is not connected", deadline=ago(170))


def without_masters(running, for_s):
    found = subdomain(masters="silent")
    return report(found, masters="silent", masters_last_seen=ago(for_s), releases=running)


def without_agent(of, since=EARLIER):
    running = release(waiting("AgentSilent", f"the agent of {of} is not connected"), "InProgress", place=of)
    unseen = subdomain(states=("Unknown", "Unknown"), clusters=(of, of), wait=silence(of) | {"since": since})
    members = [cluster(of, silent=True, since=since)] * (of != "hub")
    return report(unseen, clusters=members, releases=[running])


def with_standby_down(running, active="Serving", **wait):
    overdue = waiting("EngineDown", deadline=ago(100)) | wait
    return report(subdomain(states=(active, "Down"), alone=True, wait=overdue), releases=running)


def with_member_silent(for_s):
    return report(subdomain(), clusters=[cluster("c2", silent=True, since=ago(for_s))], releases=[UPGRADING])


@pytest.mark.parametrize(
    ("found", "verdict"),
    [
        (without_masters([UPGRADING], 40), "progress"),
        (without_masters([OWN_CHART], 40), "progress"),
        (without_masters([UPGRADING], 700), "failure"),
        (without_masters([release(waiting("Upgrading"), "InProgress", place="c2")], 40), "failure"),
        (without_masters([release(waiting("Replicating"), "Succeeded", "Pending")], 40), "failure"),
        (without_masters([], 40), "failure"),
        (without_agent("hub"), "progress"),
        (without_agent("c2"), "progress"),
        (without_agent("hub", since=ago(700)), "failure"),
        (without_agent("c2", since=ago(700)), "failure"),
        (with_standby_down([UPGRADING]), "progress"),
        (with_standby_down([UPGRADING], deadline=EARLIER), "failure"),
        (with_standby_down([UPGRADING], active="Down"), "failure"),
        (with_standby_down([release(waiting("Upgrading"), "InProgress", "Pending")]), "failure"),
        (with_member_silent(10), "progress"),
        (with_member_silent(100), "failure"),
    ],
)
def test_a_release_excuses_only_what_it_takes_away_and_only_for_a_while(found, verdict):
    assert worst_of(found["causes"]) == verdict
    assert ("✗" in render(found)) == (verdict == "failure")
    assert ("\n▸ underway in prod" in render(found)) == (verdict == "progress")


@pytest.mark.parametrize(("age_s", "mark"), [(0, "▸"), (700, "✗")])
def test_a_watch_expects_the_hubs_api_server_to_be_away_for_a_while(age_s, mark):
    read_at = later(timestamp(datetime.now(UTC)), -age_s)
    assert Screen().text([outage(report(releases=[UPGRADING]) | {"at": read_at}, "refused")])[0] == mark


def test_what_is_unknown_is_not_counted_as_none():
    assert ": no recent report on 1 sub-domain, 2 routers" in render(without_agent("hub"))
    unseen = subdomain("s2", ("Unknown", "InSync"), wait=silence("c2"))
    assert ": 1 of 2 sub-domains ready, no recent report on 1, 2 routers" in render(
        report(subdomain(), unseen)
    )


@pytest.mark.parametrize("reason", ["SecretMissing", "PasswordRefused"])
def test_an_engine_that_the_agent_cannot_log_in_to_is_not_said_to_be_down(reason):
    wait, closed = (
        waiting(reason, deadline=EARLIER),
        condition("Available", False, "NoWriter", "is not allowed to take writes"),
    )
    found = report(subdomain(states=("Down", "Down"), wait=wait, conditions=[closed]))
    assert found["subdomains"][0]["writes"] is None
    assert [each["reason"] for each in found["causes"]] == [reason]
    assert "is not allowed to take writes" not in render(found) and "not serving" not in render(found)


def test_an_engine_stays_on_its_node_until_a_new_leader_has_word_of_it():
    def member(**known):
        return (Member(name="s1-e1", role="active", state="Unknown", cluster="hub", **known),)

    before, moved = member(node="n1", image="i", set_aside=("aside-1",)), member(node="n2", image="i")
    assert where_last_seen(member(), before) == before
    assert where_last_seen(moved, before) == moved
