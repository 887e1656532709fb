"""`underway ui` and `drill --plot`, as a user runs them."""

import asyncio
import base64
import contextlib
import json
import re
import signal
import sys

import pytest
from playwright.async_api import expect

from tests.support.browser import chromium, tab
from tests.support.site import NEW, subdomain

pytestmark = pytest.mark.lab


@contextlib.contextmanager
def ui(site):
    with site.start(
        sys.executable, "-m", "underway.cli", "ui", "-n", site.namespace, "--port", "0"
    ) as command:
        try:
            said = re.search(r"http://\S+", command.stdout.readline())
            assert said, command.stderr.read()
            yield said[0]
            command.send_signal(signal.SIGINT)
            assert (command.wait(30), command.stderr.read()) == (130, "")
        finally:
            command.kill()


def test_a_switchover_appears_on_the_page_and_in_the_plot_of_a_drill_that_fails(site, tmp_path):
    site.deploy(subdomain(image=NEW))
    (old, new), file = site.pair(), tmp_path / "plot.svg"
    script = f'"$0" -m underway.cli switchover s1 -n {site.namespace}; exit 3'
    drill = "drill", "--plot", file, "s1", "-o", "json", "--", "sh", "-c", script, sys.executable

    async def watch(url):
        async with chromium() as browser, tab(browser, url) as page:
            await expect(page.get_by_role("row", name=f"{old} active serving")).to_be_visible()
            outcome = await asyncio.to_thread(site.underway, *drill, check=False)
            await expect(page.get_by_role("row", name=f"{new} active serving")).to_be_visible()
            await expect(page.locator("#timeline li").first).to_contain_text(f"Switchover{old} → {new}")
            return outcome, await page.evaluate("fetch('state').then((answer) => answer.text())")

    with ui(site) as url:
        outcome, data = asyncio.run(watch(url))

    assert (outcome.returncode, json.loads(outcome.stdout)["plot"]) == (1, str(file)), outcome.stderr
    assert re.search(rf"Switchover, [\d.]+ m?s: {old} → {new}", file.read_text(encoding="utf-8"))
    credentials, tokens = (site.get("secret", name)["data"] for name in ("s1-credentials", "underway-tokens"))
    for secret in (credentials["password"], credentials["operator-password"], *tokens.values()):
        assert base64.b64decode(secret).decode() not in data
