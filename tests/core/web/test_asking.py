"""A command asks a Service, behind which the API server picks one replica or another."""

from types import SimpleNamespace

import pytest

from underway.cli.installation import Installation
from underway.core import Unavailable
from underway.core.web import TLS_PATH, TLS_WANTED

DEAD = 503, b'{"message": "error trying to reach service: dial tcp 10.0.0.7:8080: connection refused"}'
CUT_SHORT = 503, b'{"message": "error trying to reach service: EOF"}'
WELL = 200, b'"answer"'


def asking(*answers):
    left = list(answers)

    async def get(*_):
        return SimpleNamespace(text=lambda: {"api": "token"})

    async def ask_service(service, method, path, *_):
        if path == "/healthz":
            return WELL
        if path == TLS_PATH:
            return 200, TLS_WANTED
        return left.pop(0) if len(left) > 1 else left[0]

    kube = SimpleNamespace(get=get, ask_service=ask_service)
    return Installation(kube, kube).ask_masters


@pytest.mark.parametrize(("first", "order"), [(DEAD, None), (CUT_SHORT, None), (DEAD, {})])
async def test_a_dead_replica_is_passed_over(first, order):
    assert await asking(first, WELL)("/", str, order) == "answer"


@pytest.mark.parametrize(("answers", "order"), [((CUT_SHORT, WELL), {}), ((DEAD,), None)])
async def test_an_order_is_never_given_twice_and_the_tries_have_an_end(answers, order):
    with pytest.raises(Unavailable, match="cannot reach the masters"):
        await asking(*answers)("/", str, order)
