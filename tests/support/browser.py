"""A real Chromium, and tabs that note all that a page must never do."""

import contextlib
import re
import shutil

import pytest
from playwright.async_api import async_playwright, expect

expect.set_options(timeout=30_000)

_OFF_THE_NETWORK = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--disable-gpu",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)


@contextlib.asynccontextmanager
async def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("there is no chromium on PATH; on Debian: apt-get install chromium")
    async with (
        async_playwright() as playwright,
        await playwright.chromium.launch(executable_path=program, args=_OFF_THE_NETWORK) as browser,
    ):
        yield browser


@contextlib.asynccontextmanager
async def tab(browser, url, **settings):
    """Fails if the page logs an error, opens a dialog, or asks anything but GET of anyone but its origin."""
    offences = []

    def on_request(request):
        if request.method != "GET" or not request.url.startswith(url):
            offences.append(f"{request.method} {request.url}")

    def on_console(message):
        # The browser itself logs each attempt to reach a command that has ended, or has a new secret.
        if message.type in ("error", "warning") and not re.search("net::ERR_|status of 403", message.text):
            offences.append(message.text)

    async with await browser.new_context(**settings) as context:
        page = await context.new_page()
        page.on("request", on_request)
        page.on("console", on_console)
        page.on("pageerror", lambda error: offences.append(error.stack))
        page.on("dialog", lambda dialog: offences.append(f"dialog: {dialog.message}"))
        await page.goto(url)
        try:
            yield page
        finally:
            assert offences == []
