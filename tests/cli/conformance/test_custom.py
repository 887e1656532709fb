"""The suite, for the custom driver. The example keeps every rule, and each fault that is put in is caught."""

import asyncio

import pytest

from tests.cli.conformance.example_engine import altered, example
from underway.cli.conformance import RULES, command_rig, run_suite

_UNGUARDED = [
    ("if self.guarded and not self.followed_by():", "if False:"),
    (
        "while self.guarded and not self.copied(gtc) and self.followed_by():",
        "while self.guarded and not self.copied(gtc) and self.followed_by() and time.monotonic() < due:",
    ),
    (
        "            gtc, history = self.journal.gtc, self.history()\n",
        "            gtc, history, due = self.journal.gtc, self.history(), time.monotonic() + 0.05\n",
    ),
    ("if not confirmed and (self.guarded or ", "if not confirmed and (False or "),
]
_DEBIT_CHECK = '            self.require("open")\n            if self.guarded'
_LATE_REFUSAL = 'self.mode != "open" or '


def _writes_while(mode):
    return [(_DEBIT_CHECK, _DEBIT_CHECK.replace('"open"', f'"open", "{mode}"')), (_LATE_REFUSAL, "")]


FAULTS = {
    "starts open": (
        "first-start",
        "is open at its first start",
        [('= "closed", None, [], False', '= "open", None, [], False')],
    ),
    "keeps its incarnation": (
        "crash",
        "kept its incarnation",
        [("self.incarnation = secrets.token_hex(8)", 'self.incarnation = "1"')],
    ),
    "ignores the guard": ("guard", "acknowledged a write", _UNGUARDED),
    "obeys any session": ("later-session", "took a call", [("session != self.session or ", "")]),
    "writes while fenced": ("fence", "acknowledged a write while it was fenced", _writes_while("fenced")),
    "admits anyone": ("admission", "without leave", [("if follower not in self.followers:", "if False:")]),
    "keeps stray writes": (
        "divergence",
        "lacks its writes",
        [
            (
                "                self.journal.clear()\n                self.linked, self.heard = False, {}",
                "                news['entries'] = news['entries'][gtc:]",
            )
        ],
    ),
}
MORE_FAULTS = {
    "gives its follower up, and acknowledges": ("guard-silence", "acknowledged a write", _UNGUARDED[3:]),
    "ignores SIGTERM": (
        "stop",
        "does not end at SIGTERM",
        [("lambda *_: engine.ended.set()", "signal.SIG_IGN")],
    ),
    "keeps no copy": (
        "divergence",
        "has no new `set-aside*`",
        [('"POST /set-aside": engine.set_aside', '"POST /set-aside": engine.close')],
    ),
    "obeys anyone until it has a session": (
        "later-process",
        "meant for the process before it",
        [("session != self.session or ", "self.session not in (None, session) or ")],
    ),
    "writes while closed": ("closed", "while it was closed", _writes_while("closed")),
    "writes while following": ("standby", "while it was following", _writes_while("following")),
    "writes while barred": ("barred", "while it was barred", _writes_while("fenced")),
    "has no position": ("position", "at position 0", [('"position": self.journal.gtc', '"position": 0')]),
    "forgets its data at a stop": (
        "stop",
        "lost its stamp",
        [("self.journal.sync()", "self.journal.clear()")],
    ),
    "copies no stamp": (
        "seeding",
        "lacks the stamp",
        [
            (
                "self.journal.append(entry)",
                "self.journal.append(entry | {'stamp': None})",
            )
        ],
    ),
    "trusts a silent follower": ("guard-silence", "acknowledged a write", _UNGUARDED[1:]),
    "trusts its last sighting": ("guard-waking", "on waking", _UNGUARDED[1:]),
    "starts a history at each call": (
        "absolute",
        "told twice",
        [(' and self.mode in ("closed", "following"):', ":")],
    ),
    "has one history": (
        "divergence",
        "report one history",
        [('{"history": secrets.token_hex(8)}', '{"history": "1"}')],
    ),
    "always copies in full": (
        "switchover",
        "needed a full copy",
        [
            (
                "if source != self.source:",
                "if source != self.source:\n            source and self.journal.append({'history': 'x'})",
            )
        ],
    ),
    "serves no chain": (
        "chain",
        "link up",
        [
            (
                "if follower not in self.followers:",
                'if follower not in self.followers or self.mode == "following":',
            )
        ],
    ),
    "forgets its data when closed": (
        "failover",
        "did not keep",
        [('self.become("closed", [])', 'self.become("closed", []), self.journal.clear()')],
    ),
    "does not erase": (
        "reseed",
        "`blank` is still false",
        [("self.journal.set_aside()\n        self.journal.clear()", "self.journal.set_aside()")],
    ),
    "erases without a copy": (
        "reseed",
        "after /erase",
        [("self.journal.set_aside()\n        self.journal.clear()", "self.journal.clear()")],
    ),
    "replaces an earlier copy": (
        "divergence",
        "beside the earlier ones",
        [
            ("import os\n", "import os\nimport shutil\n"),
            (
                "    def set_aside(self):\n",
                "    def set_aside(self):\n"
                "        [*map(shutil.rmtree, self.journal._path.parent.glob('set-aside*'))]\n",
            ),
        ],
    ),
}


async def verdicts(implementation, rules, patience_s):
    with command_rig(implementation, patience_s) as rig:
        return await run_suite(rig, rules, patience_s)


async def test_the_example_keeps_every_rule():
    """In two halves side by side, since much of the time goes in waiting."""
    halves = await asyncio.gather(*(verdicts(example(), half, 30) for half in (RULES[:14], RULES[14:])))
    assert [str(verdict) for half in halves for verdict in half if verdict.breach] == []


@pytest.mark.parametrize(
    "fault", [*FAULTS, *(pytest.param(each, marks=pytest.mark.soak) for each in MORE_FAULTS)]
)
async def test_a_fault_is_caught_by_its_rule(tmp_path, fault):
    name, words, changes = (FAULTS | MORE_FAULTS)[fault]
    rules = [rule for rule in RULES if rule.name == name]
    (verdict,) = await verdicts(altered(tmp_path / "engine", *changes), rules, 10)
    assert verdict.breach and words in verdict.breach, verdict
    assert verdict.rule.text in str(verdict)
