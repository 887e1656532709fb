"""This module runs the conformance checks."""

from collections.abc import Callable, Iterable

from underway.cli.conformance.impl.bench import Bench
from underway.cli.conformance.impl.engine import Breach
from underway.cli.conformance.rig import Rig
from underway.cli.conformance.rule import Rule, Verdict
from underway.cli.conformance.rules import RULES
from underway.core import Unavailable

PATIENCE_S = 30.0


async def run_suite(
    rig: Rig,
    rules: Iterable[Rule] = RULES,
    patience_s: float = PATIENCE_S,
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
