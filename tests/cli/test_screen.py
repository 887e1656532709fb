"""Whatever comes from the cluster stays text, on a terminal as in a pipe."""

import re

import pytest
from rich.cells import cell_len

from tests.cli.explaining.reports import NOW, cluster, condition, release, report, subdomain, waiting
from underway.cli.explaining.answer import answer
from underway.cli.explaining.answer_view import answer_trees
from underway.cli.explaining.subjects import find_subject
from underway.cli.screen import Screen
from underway.cli.status_text import status_tree

HOSTILE = "\x1b]0;x\x07\x9b2J[blink]x[/oops]:smile:\r\nforged\u202e\u2028"
SHOWN = r"\x1b]0;x\x07\x9b2J[blink]x[/oops]:smile:\r\nforged\u202e\u2028"


def trees(text):
    wait = waiting(text, text, text)
    dataset = {"name": text, "observedGeneration": 0, "state": "Failed", "message": text}
    failed = release(wait, "Failed", place=text)
    failed["failure"] = dict.fromkeys(("cluster", "subject", "message", "log"), text)
    found = report(
        subdomain(text, wait=wait, datasets=[dataset], conditions=[condition("Healthy", False, text, text)]),
        clusters=[cluster(text, silent=True)],
        releases=[failed],
        topology=text,
        namespace=text,
        context=text,
        unread=[{"part": text, "problem": text}],
    )
    event = dict.fromkeys(("type", "object", "reason", "message"), text) | {"at": NOW}
    said = answer(found, find_subject(found, text)) | {"events": [event]}
    return [*status_tree(found), *answer_trees(said, found)]


@pytest.mark.parametrize("screen", [Screen(), Screen(2000, colour=True)])
def test_hostile_names_and_messages_stay_text(screen):
    lines = re.sub(r"\x1b\[[\d;]+m", "", screen.text(trees(HOSTILE))).split("\n")
    assert all(each.isprintable() and not each.startswith("forged") for each in lines)
    assert sum(each.count(SHOWN) for each in lines) > 20


def test_a_narrow_terminal_is_not_overrun_and_a_pipe_is_not_wrapped():
    words = "宽字 and words " * 10 + "end"
    assert max(map(cell_len, Screen(60).text(trees(words)).split("\n"))) <= 60
    assert f"{words}: {words}" in Screen().text(trees(words))


def test_a_terminal_without_unicode_gets_ascii():
    assert Screen(unicode=False).text(trees("plain")).isascii()
