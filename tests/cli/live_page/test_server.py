"""Whom the page's server answers."""

import aiohttp
import pytest
from yarl import URL

from underway.cli.live_page import serve_page
from underway.cli.ui import ui
from underway.core import Refused


async def source():
    return {"topology": "private"}


@pytest.fixture
async def url():
    async with serve_page(source, 0) as address:
        yield address


@pytest.mark.parametrize(
    ("method", "path", "headers", "status"),
    [
        ("GET", "", {}, 200),
        ("GET", "state", {}, 200),
        ("GET", "state", {"Host": "localhost:9000", "Sec-Fetch-Site": "same-origin"}, 200),
        ("GET", "", {"Sec-Fetch-Site": "cross-site"}, 200),
        ("GET", "state", {"Sec-Fetch-Site": "cross-site"}, 403),
        ("GET", "state", {"Host": "rebound.example"}, 403),
        ("GET", "state", {"Host": "localhost.rebound.example:8642"}, 403),
        ("GET", "", {"Host": "127.0.0.1.rebound.example"}, 403),
        ("POST", "state", {}, 405),
        ("DELETE", "", {}, 405),
        ("GET", "..%2Fserver.py", {}, 404),
    ],
)
async def test_only_a_get_from_this_machines_own_page_is_answered(url, method, path, headers, status):
    async with aiohttp.request(method, URL(url + path, encoded=True), headers=headers) as response:
        assert response.status == status
        assert ("private" in await response.text()) == ((path, status) == ("state", 200))
        assert response.headers["Content-Security-Policy"].startswith("default-src 'none';")


@pytest.mark.parametrize("path", ["/", "/state", "/main.js", "/guess/state", "//state", "/%C3%A9/state"])
async def test_nothing_is_served_without_the_secret_in_the_address(url, path):
    async with aiohttp.request("GET", URL(url).with_path(path, encoded=True)) as response:
        assert (response.status, "underway ui" in await response.text()) == (403, True)


async def test_each_run_has_a_secret_of_its_own_and_the_last_slash_may_be_left_out(url):
    async with serve_page(source, 0) as other, aiohttp.request("GET", url.rstrip("/")) as response:
        assert URL(other).path != URL(url).path and len(URL(url).path) > 32
        assert (response.status, str(response.url)) == (200, url)


async def test_a_busy_port_is_refused_with_the_way_out(url):
    port = URL(url).port
    with pytest.raises(
        Refused, match=f"cannot listen on port {port}: it is in use; give another with --port"
    ):
        async with serve_page(source, port):
            pass


async def test_a_port_that_cannot_be_is_refused():
    with pytest.raises(Refused, match="--port must be from 0 to 65535"):
        await ui(port=70000)
