"""A tab on the page, whose reports a test chooses."""

import contextlib

from tests.support.browser import tab
from underway.cli.live_page import serve_page


class Cluster:
    def __init__(self, now):
        self.now = now

    async def __call__(self):
        if isinstance(self.now, Exception):
            raise self.now
        return self.now


@contextlib.asynccontextmanager
async def watching(browser, cluster, **settings):
    async with serve_page(cluster, 0) as url, tab(browser, url, **settings) as page:
        await page.wait_for_selector("#summary")
        yield page
