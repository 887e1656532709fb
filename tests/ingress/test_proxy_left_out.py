"""Routes that a user's template cannot take, which must cost the others nothing."""

import pytest

from tests.ingress.proxy_support import copy_of_own, new_rig, route, until

pytestmark = [pytest.mark.programs, pytest.mark.soak]


@pytest.fixture
async def rig():
    async with new_rig() as rig:
        yield rig


def unverifiable(name, service="a"):
    return route(name, service, termination="reencrypt")


def refusing(condition):
    """Ours, with a line that HAProxy refuses in the backend of each route that meets the condition."""
    line = '  {{- $serverOptions := "" }}\n'
    return copy_of_own(line, f"{line}{{{{ if {condition} }}}}\n  nonsense\n{{{{ end }}}}\n")


async def test_many_bad_routes_do_not_keep_a_new_pod_from_serving(rig):
    bad = [route(f"bad-{n}", path="/bad") for n in range(10)]
    await rig.start(*bad, route("good"), template=refusing('eq .Path "/bad"'), a=[await rig.pod("a")])
    assert (rig.proxy.trouble, set(rig.proxy.left_out)) == (None, {each.key for each in bad})
    assert await rig.who("good.test") == "a"


async def test_a_template_that_takes_no_route_with_servers_never_serves_and_is_not_searched_anew(rig):
    routes = [route(f"r{n}") for n in range(20)]
    await rig.start(
        *routes, route("empty", "none"), template=refusing(".ActiveEndpoints"), a=[await rig.pod("a")]
    )
    checks = rig.count_checks()
    await until(lambda: rig.metric("reloads_total", result="failed") == 3)
    assert checks() < 20
    assert (rig.proxy.serving, rig.proxy.left_out) == (False, {})
    assert "nonsense" in rig.proxy.trouble


async def test_a_route_that_is_left_out_already_does_not_block_a_new_template(rig):
    await rig.start(
        route("good"), unverifiable("bad", "s"), a=[await rig.pod("a")], s=[await rig.pod("s", "s.ns.svc")]
    )
    await rig.use(refusing('eq .TLSTermination "reencrypt"'))
    assert (rig.proxy.trouble, list(rig.proxy.left_out)) == (None, ["ns:bad"])
    await until(lambda: "nonsense" in rig.proxy.left_out["ns:bad"])

    await rig.use(refusing("true"))
    assert "nonsense" in rig.proxy.trouble
    assert await rig.who("good.test") == "a"


async def test_a_new_template_gets_its_chance_with_what_was_left_out(rig):
    await rig.start(
        route("good"), route("odd", path="/odd"), template=refusing(".Path"), a=[await rig.pod("a")]
    )
    assert list(rig.proxy.left_out) == ["ns:odd"]
    await rig.use(None)
    await until(lambda: not rig.proxy.left_out)
    await rig.settled()
    await until(lambda: not rig.proxy.pending)
    assert await rig.who("odd.test", "/odd") == "a"


async def test_new_endpoints_of_a_left_out_route_cost_one_check_and_can_cure_it(rig):
    pods = [await rig.pod(f"b{n}") for n in range(3)]
    others = (route(f"good-{n}") for n in range(8))
    await rig.start(
        *others, route("bad", "b"), template=refusing("gt .ActiveEndpoints 1"), a=[await rig.pod("a")], b=pods
    )
    checks = rig.count_checks()
    await rig.apply(b=pods[:2])
    await until(checks)
    assert (checks(), rig.reloads, list(rig.proxy.left_out)) == (1, 0, ["ns:bad"])

    await rig.apply(b=pods[:1])
    await until(lambda: rig.reloads)
    assert (checks(), rig.proxy.left_out, await rig.who("bad.test")) == (3, {}, "b0")
