"""What the router says in a Route's status."""

import msgspec
import pytest

from underway.api import Route
from underway.ingress.impl.entries import Router, update
from underway.ingress.routes import Verdict

ROUTER = Router("ours", "lb.example.com")
THEN, NOW = "2026-01-01T00:00:00Z", "2026-02-02T00:00:00Z"
THEIRS = {"routerName": "theirs", "host": "a.test"}
TEST = {"op": "test", "path": "/metadata/resourceVersion", "value": "7"}


def route(*entries):
    return msgspec.convert(
        {"metadata": {"name": "a", "resourceVersion": "7"}, "status": {"ingress": entries}}, Route
    )


def verdict(**fields):
    fields = {"host": "a.test", "admitted": "reason" not in fields} | fields
    return Verdict(namespace="n", name="a", wildcard_policy="None", **fields)


def ours(status="True", time=THEN, **condition):
    return {
        "routerName": "ours",
        "host": "a.test",
        "wildcardPolicy": "None",
        "routerCanonicalHostname": "lb.example.com",
        "conditions": ({"type": "Admitted", "status": status, "lastTransitionTime": time} | condition,),
    }


def patch(*arguments):
    return msgspec.to_builtins(update(*arguments, ROUTER, NOW).patch)


def test_the_first_entry_is_written_only_over_the_version_that_was_read():
    assert patch(route(), verdict()) == {
        "metadata": {"resourceVersion": "7"},
        "status": {"ingress": [ours(time=NOW)]},
    }


def test_it_is_added_after_the_others():
    assert patch(route(THEIRS), verdict()) == [
        TEST,
        {"op": "add", "path": "/status/ingress/-", "value": ours(time=NOW)},
    ]


def test_it_goes_with_its_verdict_and_so_does_a_double():
    removals = [{"op": "remove", "path": f"/status/ingress/{index}"} for index in (2, 0)]
    assert patch(route(ours(), THEIRS, ours()), None) == [TEST, *removals]


@pytest.mark.parametrize(
    ("entries", "found"),
    [
        ([THEIRS, ours()], verdict(split={"web": 1.0})),
        ([ours("False", reason="Why", message="so")], verdict(reason="Why", message="so")),
        ([THEIRS], None),
        ([ours()], verdict(reason="ExternalCertificatePending")),
    ],
)
def test_nothing_is_written_at_rest(entries, found):
    assert update(route(*entries), found, ROUTER, NOW) is None


def test_the_time_changes_only_with_the_status():
    def time(found):
        return patch(route(ours()), found)[-1]["value"]["conditions"][0]["lastTransitionTime"]

    assert (time(verdict(host="b.test")), time(verdict(reason="Why"))) == (THEN, NOW)


def test_a_rejection_is_announced_once():
    rejected = verdict(reason="Why", message="so")
    assert update(route(ours()), rejected, ROUTER, NOW).warnings == [("Why", "so")]
    renamed = Router("ours", "elsewhere")
    assert not update(route(ours("False", reason="Why", message="so")), rejected, renamed, NOW).warnings


@pytest.mark.parametrize("count", [1, 100, 10_000])
def test_ignored_annotations_are_named_whole_and_within_bounds(count):
    names = tuple(f"router.openshift.io/no-such-thing-{number}" for number in range(count))
    messages = [text for _, text in update(route(), verdict(ignored_annotations=names), ROUTER, NOW).warnings]
    assert len(messages) <= 10 and max(map(len, messages)) < 1000
    assert set(names[:100]) <= set(" ".join(messages).replace(",", "").split())
