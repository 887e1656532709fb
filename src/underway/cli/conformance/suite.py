"""This module lists the rules that any engine must keep, and runs their checks."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass

from underway.cli.conformance.impl import copies, postures, starts
from underway.cli.conformance.impl.bench import Bench
from underway.cli.conformance.impl.engine import Breach
from underway.cli.conformance.rig import Rig
from underway.core import Unavailable

_PATIENCE_S = 30.0


@dataclass(frozen=True)
class Rule:
    name: str
    text: str
    check: Callable[[Bench], Awaitable[None]]


@dataclass(frozen=True)
class Verdict:
    rule: Rule
    breach: str | None
    """This says what was seen if the rule is broken, and is None if the rule is kept."""

    def __str__(self) -> str:
        if self.breach is None:
            return f"ok      {self.rule.name}"
        return f"BROKEN  {self.rule.name}: {self.rule.text}\n        Seen: {self.breach}"


RULES = (
    Rule("first-start", "On an empty volume an engine starts closed and blank.", starts.first_start),
    Rule("position", "Each write raises the position, within one history.", postures.position),
    Rule("closed", "A closed engine takes no writes, on old connections either.", postures.closed),
    Rule("crash", "After a crash an engine is closed, and has a new incarnation.", starts.crash),
    Rule("stop", "After a stop an engine starts closed, with all its data and its stamp.", starts.clean_stop),
    Rule("credentials", "Only a caller with the credentials begins a session.", starts.strangers),
    Rule("later-session", "A new session shuts out every earlier one.", starts.later_session),
    Rule("later-process", "A session ends with the process.", starts.later_process),
    Rule("seeding", "A blank standby gets the data and the stamp of its source.", copies.seeding),
    Rule("standby", "A following engine takes no writes.", postures.standby),
    Rule("absolute", "A posture replaces the last one whole, and twice is as once.", postures.absolute),
    Rule("fence", "A fenced engine takes no writes and does not move, until it is opened.", postures.fence),
    Rule("barred", "A barred engine serves readers and followers, and takes no writes.", postures.barred),
    Rule(
        "guard",
        "Once its follower has left, a guarded engine confirms nothing, and past its bound acknowledges "
        "nothing.",
        postures.follower_leaves,
    ),
    Rule(
        "guard-silence",
        "For the guard, a follower that is connected but silent has left.",
        postures.follower_falls_silent,
    ),
    Rule("guard-waking", "The bound also runs while the guarded engine is frozen.", postures.waking),
    Rule("admission", "Only the engines named as followers may copy, and count.", postures.admission),
    Rule("chain", "A standby can be the source of another.", copies.chain),
    Rule(
        "switchover", "A switchover loses no acknowledged write, and needs no full copy.", copies.switchover
    ),
    Rule("failover", "The follower has every confirmed write, and keeps it when closed.", copies.failover),
    Rule(
        "divergence",
        "An engine with writes that its source never had drops them, and follows.",
        copies.divergence,
    ),
    Rule("reseed", "An erased engine is blank and closed, and can be seeded again.", starts.reseed),
)
"""The order of the rules lets each check reuse the last one's engines."""


async def run_suite(
    rig: Rig,
    rules: Iterable[Rule] = RULES,
    patience_s: float = _PATIENCE_S,
    on_verdict: Callable[[Verdict], object] = lambda _: None,
) -> list[Verdict]:
    """Check the rules, and leave no engine running. `patience_s` bounds each wait for an expected event."""
    bench, verdicts = Bench(rig, patience_s), []
    try:
        for rule in rules:
            try:
                await rule.check(bench)
                await bench.tidy()
                verdicts.append(Verdict(rule, None))
            except (Breach, Unavailable) as error:
                verdicts.append(Verdict(rule, str(error)))
                # The engines may be in any state now, which the next rule is not to be blamed for.
                await bench.clear()
            on_verdict(verdicts[-1])
    finally:
        await bench.clear()
    return verdicts
