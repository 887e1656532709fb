"""The page in a real browser. Each tab also checks its console, and that no request leaves its origin."""

import asyncio
import contextlib

import pytest
from playwright.async_api import expect
from yarl import URL

from tests.cli.live_page.reports import change, ingress, report, route, subdomain
from tests.cli.live_page.watching import Cluster, watching
from tests.releases.operator.world import World
from tests.support.browser import tab
from underway.cli.live_page import serve_page
from underway.cli.status_parts import describe_release
from underway.cli.status_text import render
from underway.core import Refused, Unavailable

pytestmark = [pytest.mark.programs, pytest.mark.asyncio(loop_scope="module")]

HOSTILE = "<img src=x onerror=alert(1)><script>alert(2)</script>\"'&amp;"


def everything(text):
    world = World()
    world.broken = {("c2", "n2"), ("hub", "n2")}
    world.until(lambda: world.run.failure)
    release = describe_release(world.release)
    release["failure"] |= {"message": text, "log": text}
    return report(
        subdomain(),
        subdomain(text, standby="Down", waiting=("EngineDown", text), node=text),
        namespace=text,
        releases=[release | {"name": text, "state": "Failed"}],
        changes=[change("Failover", text, epoch=3), change()],
        ingress=ingress(route(text, {text: 0.9, "canary": 0.1}), route("old", {}, rejected=text)),
        unread=[{"part": "the nodes", "problem": text}],
    )


async def test_it_follows_a_switchover_and_leaves_the_reader_in_peace(browser):
    cluster = Cluster(
        report(subdomain(lag=1234), ingress=ingress(route("shop", {"stable": 0.9, "canary": 0.1})))
    )
    async with watching(browser, cluster) as page:
        await expect(page).to_have_title("All is well · billing · Underway")
        await expect(page.get_by_role("row", name="s1-e2 partner in sync 1,234 B n2")).to_be_visible()
        await expect(page.locator("#subdomains")).to_contain_text("If s1-e1 died now")
        await expect(page.locator("#routes .key b")).to_have_text(["stable 90%", "canary 10%"])
        stable, canary = [await each.bounding_box() for each in await page.locator("#routes .bar span").all()]
        assert stable["width"] / canary["width"] == pytest.approx(9, rel=0.1)

        await page.get_by_role("searchbox").fill("s1")
        cluster.now = report(
            subdomain(active=2, waiting=("CatchingUp", "s1-e1 is behind")), changes=[change()]
        )
        await expect(page.get_by_role("row", name="s1-e2 active serving")).to_be_visible()
        await expect(page.locator(".node", has_text="n2").locator(".active")).to_contain_text("s1-e2")
        await expect(page.locator("#timeline .key")).to_have_text(
            ["fence 9 ms", "promote 3 ms", "route 1.4 s"]
        )
        await expect(page.locator("#summary")).to_contain_text("s1 s1-e1 is behind for 5 min")
        await expect(page.get_by_role("searchbox")).to_be_focused()

        await page.get_by_text("a person asked for it").click()
        cluster.now = report(subdomain(), changes=[change("Failover", "it died", epoch=3), change()])
        await expect(page.locator("#timeline h3")).to_have_text(["Failover", "Switchover"])
        await expect(page.locator("details[open] summary")).to_have_text("a person asked for it")


async def test_a_release_moves_over_the_nodes_and_then_the_charts(browser):
    world = World()

    def when(condition):
        world.until(condition)
        return report(subdomain(), releases=[describe_release(world.release)])

    cluster = Cluster(when(lambda: world.run.clusters[0].nodes[1].os == "InProgress"))
    async with watching(browser, cluster) as page:
        await expect(page.locator(".node.progress")).to_have_text("n2OS nowKubernetes to come")
        cluster.now = when(lambda: world.run.clusters[0].charts[1].state == "InProgress")
        await expect(page.locator(".step.progress")).to_have_text("underway 2 now")
        await expect(page.locator(".release")).to_contain_text("18 of 20 steps done")
        await expect(page.locator(".step")).to_have_count(20)
        await expect(page.locator(".step.well")).to_have_count(18)
        assert "18 of 20 steps" in render(cluster.now)


async def test_it_says_when_the_cluster_or_the_command_is_away_and_recovers(browser):
    cluster = Cluster(report(subdomain()))
    async with contextlib.AsyncExitStack() as command:
        url = await command.enter_async_context(serve_page(cluster, 0))
        async with tab(browser, url) as page:
            alert, pulse = page.get_by_role("alert"), page.locator("#pulse")
            await expect(pulse).to_contain_text("Live")
            cluster.now = Unavailable("connection refused")
            await expect(alert).to_contain_text("its API server does not answer")
            await expect(alert.get_by_text("connection refused")).to_be_hidden()
            await alert.get_by_text("Details").click()
            await expect(alert.get_by_text("connection refused")).to_be_visible()
            cluster.now = report(subdomain())
            await expect(alert).to_be_empty()
            cluster.now = Refused("you may not list topologies")
            await expect(alert).to_have_text(
                "Not live. The cluster cannot be read: you may not list topologies."
            )
            await expect(pulse).to_contain_text("Stale: what you see is")
            await expect(page.get_by_role("row", name="s1-e1 active")).to_be_visible()

            await command.aclose()
            await expect(alert).to_contain_text("The command underway ui does not answer")
            await command.enter_async_context(serve_page(cluster, URL(url).port))
            await expect(alert).to_contain_text("Open the address that it has printed")


async def test_a_slow_cluster_is_not_called_live(browser):
    async with watching(browser, Cluster(report(subdomain()))) as page:
        state = {"report": None, "problem": None, "age_s": 7, "reading_s": 5}
        await page.route("**/state?*", lambda request: request.fulfill(json=state))
        await expect(page.locator("#pulse")).to_contain_text("As of 7 s ago")
        state |= {"age_s": 14, "reading_s": 12}
        await expect(page.get_by_role("alert")).to_have_text(
            "Not live. The cluster has not answered for 12 s."
        )


async def test_with_the_masters_silent_no_engine_is_shown_as_well(browser):
    silent = report(subdomain(masters="silent"), masters="silent", control_plane_problem="no answer")
    async with watching(browser, Cluster(silent)) as page:
        await expect(page.locator(".subdomain .heading")).to_contain_text("last known to be ready")
        await expect(page.locator("main .glyph.well")).to_have_count(0)
        await expect(page.locator("#summary")).to_contain_text("taking writes? of 1")


async def test_planned_work_is_no_alarm_until_something_under_it_fails(browser):
    def with_consequence(severity):
        made = report(subdomain(waiting=("CatchingUp", "s1-e2 is behind")))
        (root,) = made["causes"]
        return made | {"causes": [root | {"consequences": [root | {"severity": severity}]}]}

    cluster = Cluster(with_consequence("warning"))
    async with watching(browser, cluster) as page:
        await expect(page).to_have_title("A change is under way · billing · Underway")
        cluster.now = with_consequence("failure")
        await expect(page).to_have_title("Something has failed · billing · Underway")


async def test_hostile_text_stays_text_and_fits_a_narrow_window(browser):
    cluster = Cluster(everything(f"{HOSTILE}\N{RIGHT-TO-LEFT OVERRIDE}{'x' * 300}"))
    async with watching(browser, cluster, viewport={"width": 360, "height": 700}) as page:
        for part in ("#place", "#summary", ".release pre", ".map", "#subdomains", "#timeline", "#routes"):
            await expect(page.locator(part)).to_contain_text(f"{HOSTILE}\\u202e")
        await expect(page.locator("main img, body script")).to_have_count(0)
        assert await page.evaluate("document.documentElement.scrollWidth") == 360


_LEAST_CONTRAST = """() => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
  const luminance = (colours) => {
    for (canvas.fillStyle of colours) canvas.fillRect(0, 0, 1, 1);
    const linear = (value) => ((value / 255 + 0.055) / 1.055) ** 2.4;
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map(linear);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (at) => at ? [...behind(at.parentElement), getComputedStyle(at).backgroundColor] : [];
  const worded = [...document.body.querySelectorAll("*")].filter((each) => each.firstChild?.data?.trim());
  const ratios = worded.map((each) => luminance([getComputedStyle(each).color]) / luminance(behind(each)));
  const least = Math.min(...ratios.map((each) => Math.max(each, 1 / each)));
  return [least, luminance(behind(document.body)) > 0.5];
}"""


async def test_all_text_has_the_contrast_of_wcag_aa_in_light_and_in_dark(browser):
    async with watching(browser, Cluster(everything("text"))) as page:
        for scheme in ("light", "dark"):
            await page.emulate_media(color_scheme=scheme)
            contrast, is_light = await page.evaluate(_LEAST_CONTRAST)
            assert (contrast >= 4.5, is_light) == (True, scheme == "light"), (scheme, contrast)


async def test_among_a_thousand_the_troubled_come_first_and_any_can_be_found(browser):
    troubled = subdomain("s999", standby="Down", waiting=("EngineDown", "s999-e2 does not answer"))
    async with watching(
        browser, Cluster(report(*(subdomain(f"s{n}") for n in range(999)), troubled))
    ) as page:
        names = page.locator(".subdomain h3")
        await expect(names).to_have_text(["s999", *(f"s{n}" for n in range(9))])
        await expect(page.locator(".node").first).to_contain_text("1,000 active")
        await page.get_by_role("button", name="Show 10 more of 990").click()
        await expect(names).to_have_count(20)
        await page.get_by_role("searchbox").fill("S742-e")
        await expect(names).to_have_text(["s742"])


async def test_it_shows_a_member_and_an_ingress_alone(browser):
    bare = {"topology": None, "version": None, "masters": "unasked", "routers_ready": None}
    engine = {"name": "s1-e2", "phase": "Running", "routed": True, "node": "n1", "image": "valkey"}
    member, alone = report(**bare, member=True, engines=[engine]), report(**bare, ingress=ingress())

    async def sections_of(now):
        async with watching(browser, Cluster(now)) as page:
            return await page.locator(".heading h2").all_text_contents()

    assert await asyncio.gather(sections_of(member), sections_of(alone)) == [["Engines"], ["Routes"]]
