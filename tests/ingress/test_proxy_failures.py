"""Bad routes, bad templates, reloads that fail, and an HAProxy that dies."""

import asyncio
import os
import signal

import pytest
from msgspec.structs import replace

from tests.ingress.proxy_support import NOTE, certificate, copy_of_own, new_rig, route, until
from underway.ingress.impl.template_source import TemplateSource, from_file
from underway.ingress.templates import Template

pytestmark = pytest.mark.programs

LISTED = {NOTE + "ip_allowlist": "127.0.0.2"}


@pytest.fixture
async def rig():
    async with new_rig() as rig:
        yield rig


async def test_a_route_that_haproxy_refuses_is_left_out_alone(rig, caplog):
    good = route("bad", termination="edge", **certificate("bad.test"))
    bad = replace(good, private_key=certificate("other.test")["private_key"])
    await rig.start(route("shop"), a=[await rig.pod("a")])

    await rig.apply(bad)
    assert (list(rig.proxy.left_out), rig.proxy.trouble) == (["ns:bad"], None)
    assert "private key" in rig.proxy.left_out["ns:bad"]
    assert [await rig.who("shop.test"), await rig.who("bad.test", tls=True)] == ["a", 503]
    assert bad.private_key.splitlines()[1] not in caplog.text

    await rig.apply(good)
    assert (rig.proxy.left_out, await rig.certificate_of("bad.test")) == ({}, "bad.test")


async def test_what_a_left_out_route_restricts_stays_closed(rig):
    admin = route("admin", host="shop.test", path="/admin", annotations=LISTED | {NOTE + "balance": "badly"})
    await rig.start(route("shop"), admin, a=[await rig.pod("a")])
    assert list(rig.proxy.left_out) == ["ns:admin"]
    assert [await rig.who("shop.test", path) for path in ("/", "/admin")] == ["a", 503]


@pytest.mark.parametrize("template", [None, copy_of_own()], ids=["own", "copy"])
async def test_while_reloads_fail_nothing_stays_open_that_should_not(rig, template):
    await rig.start(
        route("shop"), route("secret"), route("doomed"), template=template, a=[await rig.pod("a")]
    )
    rig.set_gate('echo "out of luck" >&2; exit 1')
    await rig.apply(route("secret", annotations=LISTED), gone=["doomed"])
    assert "out of luck" in rig.proxy.trouble
    assert (rig.proxy.serving, rig.proxy.left_out) == (True, {})
    assert [await rig.who(f"{name}.test") for name in ("shop", "secret", "doomed")] == ["a", 503, 503]

    rig.set_gate("")
    await until(lambda: rig.proxy.trouble is None)
    assert [await rig.who("secret.test", source=each) for each in ("127.0.0.1", "127.0.0.2")] == [403, "a"]


async def test_the_trouble_ends_when_nothing_needs_the_reload_any_more(rig):
    await rig.start(route("shop"), a=[await rig.pod("a")])
    rig.set_gate("exit 1")
    await rig.apply(route("secret", annotations=LISTED))
    assert rig.proxy.trouble
    await rig.apply(gone=["secret"])
    assert rig.proxy.trouble is None


async def test_after_a_restart_the_saved_template_stands_in_for_one_that_has_gone(rig):
    async def read():
        return from_file(rig.folder / "gone")

    async def look_for_it():
        rig.launch()
        source = TemplateSource(read, rig.proxy)
        await source.reread()
        assert "cannot read the template" in source.trouble
        return source.found.is_set()

    assert not await look_for_it()
    await rig.use(copy_of_own("  option idle-close-on-response\n", "  http-response set-header x-is mine\n"))
    await rig.apply(route("shop"), a=[a := await rig.pod("a")])
    await rig.stop()
    assert await look_for_it()
    await rig.apply(route("shop"), a=[a])
    assert (await rig.get("shop.test")).headers["x-is"] == "mine"


async def test_a_bad_template_leaves_the_last_good_one_rendering(rig):
    good = copy_of_own("  option idle-close-on-response\n", "  http-response set-header x-template good\n")
    unknown_field = Template("old.tmpl", '{{ define "conf/haproxy.config" }}\n{{ .Nonsense }}{{ end }}')
    a, b = await rig.pod("a"), await rig.pod("b")

    await rig.start(route("shop"), template=unknown_field, a=[a])
    assert not rig.proxy.serving
    assert "old.tmpl:2:" in rig.proxy.trouble
    await rig.use(good)
    assert (rig.proxy.serving, rig.proxy.trouble) == (True, None)

    await rig.use(copy_of_own("  tune.bufsize", "  nonsense"))
    assert "unknown keyword 'nonsense'" in rig.proxy.trouble
    assert "nonsense" not in (rig.folder / "w/conf/haproxy.config").read_text()
    await rig.apply(a=[b])
    assert await rig.who("shop.test") == "b"

    await rig.stop()
    await rig.start(route("shop"), template=unknown_field, a=[a])
    assert "Nonsense" in rig.proxy.trouble
    answer = await rig.get("shop.test")
    assert (answer.pod, answer.headers["x-template"]) == ("a", "good")


async def test_a_crashed_haproxy_comes_back_with_the_present_routing_and_then_drains(rig):
    await rig.start(route("shop"), route("doomed"), a=[await rig.pod("a")])
    await rig.apply(route("new"), gone=["doomed"], a=[await rig.pod("b")])
    os.kill(await rig.pid(), signal.SIGKILL)
    await until(lambda: rig.metric("crashes_total") and rig.proxy.serving)
    assert [await rig.who(f"{name}.test") for name in ("shop", "new", "doomed")] == ["b", "b", 503]

    tunnel = await (await rig.connect("shop.test")).upgrade()
    draining = asyncio.create_task(rig.proxy.drain())
    await until(lambda: not rig.proxy.serving)
    assert await tunnel.echoes()
    tunnel.close()
    await draining
    await until(lambda: rig.metric("haproxy_processes") == 0)
    assert rig.metric("crashes_total") == 1
