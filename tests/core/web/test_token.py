import pytest
from aiohttp import web

from tests.core.web.servers import fetch, server, token
from underway.core.web import TOKEN_HEADER, for_onlookers


async def inside(_):
    return web.Response(text="inside")


@pytest.mark.parametrize(
    ("kept", "shown", "status"),
    [
        ("secret\n", "secret", 200),
        ("secret", None, 401),
        ("secret", "", 401),
        ("secret", "secre", 401),
        ("secret", "secrets", 401),
        ("secret", "sécret", 401),
        ("\n", None, 401),
        ("", "", 401),
        ("old", "old | new", 200),
        ("old | new", "old", 200),
        ("old | new", "new", 200),
        ("new", "old | new", 200),
        ("new", "old", 401),
        ("old | ", " | ", 401),
        ("correct horse", "horse", 401),
        ("secret", "a | b | c | d | secret", 401),
        ("secret", for_onlookers("secret"), 401),
    ],
)
async def test_only_the_right_token_gets_in(tmp_path, kept, shown, status):
    async with server(token(tmp_path / "token", kept).guard(inside)) as address:
        answer = await fetch(address, headers={} if shown is None else {TOKEN_HEADER: shown})
    assert (answer[0], answer[1] == "inside") == (status, status == 200)


@pytest.mark.parametrize(
    ("kept", "shown", "status"),
    [
        ("secret", "secret", 200),
        ("secret\n", for_onlookers("secret"), 200),
        ("old | new", for_onlookers("old"), 200),
        ("new", for_onlookers("old | new"), 200),
        ("new", for_onlookers("old"), 401),
        ("", for_onlookers(""), 401),
    ],
)
async def test_the_read_only_form_opens_a_path_for_onlookers_and_rotates(tmp_path, kept, shown, status):
    async with server(token(tmp_path / "token", kept).guard(inside, onlookers=True)) as address:
        assert (await fetch(address, headers={TOKEN_HEADER: shown}))[0] == status


async def test_a_changed_file_counts_at_once_and_a_missing_one_lets_nobody_in(tmp_path):
    kept = token(tmp_path / "token")
    old = kept.headers()
    async with server(kept.guard(inside)) as address:
        assert (await fetch(address, headers=old))[0] == 200
        kept.file.write_text("new")
        assert (await fetch(address, headers=old))[0] == 401
        assert (await fetch(address, headers=(new := kept.headers())))[0] == 200
        kept.file.unlink()
        assert (await fetch(address, headers=new))[0] == 503
