"""The page as someone reads it during a release or an incident: searching, the keyboard, and what alarms."""

import pytest
from playwright.async_api import expect

from tests.cli.explaining import reports as made
from tests.cli.live_page.reports import change, report, subdomain
from tests.cli.live_page.watching import Cluster, watching
from tests.releases.operator.world import World
from underway.cli.status_parts import describe_release
from underway.cli.ui import for_the_page
from underway.core import Unavailable

pytestmark = [pytest.mark.programs, pytest.mark.asyncio(loop_scope="module")]

UPGRADING = made.release(made.waiting("Upgrading"), "Succeeded", "InProgress")


def page_of(*subdomains, **parts):
    return for_the_page(made.report(*subdomains, context="east", **parts), [])


async def test_whatever_is_shown_can_be_searched_for_in_every_part(browser):
    moved, other = subdomain(node="c2-n"), subdomain("other", waiting=("CatchingUp", "it is behind"))
    for engine in moved["engines"]:
        engine |= {"cluster": "c2", "image": "registry.example.com/redis:8.8"}
    elsewhere = change(why="a drain") | {"subdomain": "other", "old": "other-e1", "new": "other-e2"}
    now = report(
        moved, other, clusters=[made.cluster("c2")], changes=[change("Failover", "it died"), elsewhere]
    )
    async with watching(browser, Cluster(now)) as page:
        for text in ("c2-n1", "C2/c2-n1", "c2", "redis:8.8", "example.com", "s1-e1"):
            await page.get_by_role("searchbox").fill(text)
            await expect(page.locator("#timeline h3")).to_have_text(["Failover"])
            await expect(page.locator(".subdomain h3")).to_have_text(["s1"])
            await expect(page.locator(".cluster h3")).to_have_text(["c2"])
            await expect(page.locator("#summary")).to_contain_text("The filter hides 1 cause.")
        await expect(page.locator(".node h4")).to_have_text(["c2-n1"])
        await page.get_by_role("searchbox").fill("catching up")
        await expect(page.locator(".subdomain h3")).to_have_text(["other"])
        await page.get_by_role("searchbox").fill("switchover drain")
        await expect(page.locator("#timeline h3")).to_have_text(["Switchover"])


async def test_the_reader_keeps_their_place_at_show_more_and_when_a_change_arrives(browser):
    def with_changes(count):
        return report(subdomain(), changes=[change(why=f"for {n}", epoch=n) for n in range(count, 0, -1)])

    cluster = Cluster(with_changes(4))
    async with watching(browser, cluster) as page:
        await page.get_by_text("for 1", exact=True).focus()
        cluster.now = with_changes(6)
        await expect(page.get_by_text("for 6", exact=True)).to_be_visible()
        await expect(page.get_by_text("for 1", exact=True)).to_be_focused()

        await page.get_by_role("searchbox").focus()
        await page.get_by_role("button", name="Show 2 more").press("Enter")
        await expect(page.locator("#timeline li:focus")).to_contain_text("for 2")
        await page.keyboard.press("Tab")
        await expect(page.get_by_text("for 2", exact=True)).to_be_focused()


async def test_a_restart_of_the_hubs_node_is_no_alarm_and_unknown_is_not_zero(browser):
    silent = {
        "masters": "silent",
        "control_plane_problem": "dial tcp: refused",
        "masters_last_seen": made.ago(20),
    }
    cluster = Cluster(page_of(made.subdomain(masters="silent"), releases=[UPGRADING], **silent))
    async with watching(browser, cluster) as page:
        await expect(page).to_have_title("A change is under way · prod · Underway")
        await expect(page.locator(".failure")).to_have_count(0)
        await expect(page.get_by_text("dial tcp")).to_be_hidden()

        cluster.now = Unavailable("connection refused")
        await expect(page.get_by_role("alert")).to_contain_text(
            "away while the release r upgrades the node n2"
        )
        await expect(page.locator(".failure")).to_have_count(0)

        wait = made.waiting("AgentSilent", "the agent of hub is not connected", deadline=made.ago(5))
        unseen = made.subdomain(states=("Unknown", "Unknown"), wait=wait)
        unseen["engines"][0]["node"] = None
        cluster.now = page_of(unseen, releases=[UPGRADING])
        await expect(page.locator(".cluster .heading").first).to_contain_text("agent silent")
        await expect(page.locator("#summary dl")).to_contain_text("taking writes? of 1")
        await expect(page.locator(".map .engine.active")).to_contain_text("s1-e1")
        await expect(page.locator(".failure")).to_have_count(0)

        wait = made.waiting("EngineDown", "s1-e2 does not answer", deadline=made.ago(5))
        cluster.now = page_of(made.subdomain(states=("Serving", "Down"), wait=wait), releases=[UPGRADING])
        await expect(page.get_by_role("row", name="s1-e2 partner down")).to_be_visible()
        await expect(page.locator(".failure")).to_have_count(0)


async def test_a_member_that_is_cut_off_gets_commands_to_paste_and_deadlines(browser):
    wait = made.waiting("AgentSilent", "the agent of c2 is not connected")
    upset = made.subdomain(states=("Serving", "Unknown"), clusters=("hub", "c2"), wait=wait)
    cluster = Cluster(page_of(upset, clusters=[made.cluster("c2", silent=True, since=made.ago(4000))]))
    async with watching(browser, cluster) as page:
        await expect(page.locator("#summary code")).to_have_text(
            [
                "underway forget c2 -n prod --context east",
                "kubectl get pods -l underway.dev/component=agent -n prod --context c2",
            ]
        )
        await expect(page.locator("#summary")).to_contain_text("due in 5 min")
        await expect(page.locator("main")).not_to_contain_text("`")


async def test_nothing_is_green_while_writes_fail_and_what_is_set_aside_shows(browser):
    full = made.subdomain(conditions=[made.condition("Available", False, "DiskFull")], aside=["aside-1"])
    cluster = Cluster(page_of(full))
    async with watching(browser, cluster) as page:
        await expect(page).to_have_title("Something has failed · prod · Underway")
        await expect(page.locator("#summary dl")).to_contain_text("taking writes0 of 1")
        await expect(page.locator(".subdomain .heading")).to_contain_text(
            "takes no writesvalkey · durability: av"
        )
        await expect(page.get_by_role("row", name="s1-e1").locator(".well")).to_have_count(0)
        await expect(page.locator(".subdomain")).to_contain_text("Set aside on s1-e2: aside-1")
        cluster.now = page_of(made.subdomain(conditions=[made.condition("Protected", False, "SameNode")]))
        await expect(page).to_have_title("Something needs a look · prod · Underway")
        await expect(page.locator(".subdomain .heading")).to_contain_text("no second copy")


async def test_nodes_without_an_engine_leave_the_map_with_their_release_and_drift_shows(browser):
    world = World()
    world.until(lambda: world.run.outcome == "Applied")
    applied = describe_release(world.release) | {"state": "Applied"}
    cluster = Cluster(report(subdomain(), releases=[applied]))
    async with watching(browser, cluster) as page:
        await expect(page.locator(".release")).to_contain_text("applied")
        await expect(page.locator(".node h4")).to_have_text(["n1", "n2"])
        cluster.now = report(subdomain(), releases=[applied | {"drift": "shop was rolled back"}])
        await expect(page.locator(".release .warning").first).to_contain_text("no longer matches")
