"""The ingress in `underway status`."""

from tests.cli.explaining.reports import report
from underway.cli.status_text import render


def route(name, *shares, **fields):
    services = [
        {"service": f"s{number}", "weight": 10, "endpoints": number, "share": share}
        for number, share in enumerate(shares)
    ]
    plain = {"host": "a.test", "path": "", "termination": "", "admitted": True, "reason": "", "message": ""}
    return {"namespace": "n", "name": name, "services": services, "pending": False} | plain | fields


def shown(routes, troubles=(), member=False):
    replica = {"name": "p", "serving": True, "troubles": troubles, "problem": None}
    ingress = {"message": "ready", "replicas": [replica] * 2, "routes": routes, "routes_problem": "no answer"}
    return render(report(topology=None, member=member, ingress=ingress | {"ready": True}))


def test_the_split_is_the_real_one():
    text = shown([route("a", 0, 1)])
    assert "░ s0 0.0% (weight 10, no endpoints)" in text and "█ s1 100.0% (weight 10, 1 endpoint)" in text


def test_a_split_that_is_not_in_force_is_marked_and_shown_among_many():
    text = shown([*(route(f"plain-{number}", 1) for number in range(200)), route("slow", 1, pending=True)])
    (line,) = (each for each in text.split("\n") if "pending" in each)
    assert "n/slow" in line and "pending a reload, then s0 100.0%" in line


def test_hostile_text_stays_text():
    hostile = "\x1b[2J\nready\u202e"
    text = shown([route("a", path=hostile, admitted=False, message=hostile)], [hostile])
    assert all(line.isprintable() and line != "ready" for line in text.split("\n"))
    assert text.count(r"\x1b[2J\nready\u202e") == 3


def test_among_many_routes_those_that_matter_are_shown():
    many = [route(f"plain-{number}", 1) for number in range(1000)]
    text = shown([*many, route("split", 0.5, 0.5), route("wrong", admitted=False, reason="Why")])
    assert "n/split" in text and "! n/wrong: Why" in text and "and 902 more" in text


def test_a_member_points_to_the_hub_and_admits_what_it_does_not_know():
    text = shown(None, member=True)
    assert "the hub's context" in text and "The routes are unknown: no answer" in text
