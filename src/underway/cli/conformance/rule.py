"""A rule of the contract between Underway and an engine, and how it came out."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from underway.cli.conformance.impl.bench import Bench


@dataclass(frozen=True)
class Rule:
    name: str
    text: str
    check: Callable[[Bench], Awaitable[None]]


@dataclass(frozen=True)
class Verdict:
    rule: Rule
    breach: str | None
    """What was seen, where the rule is broken."""

    def __str__(self) -> str:
        if self.breach is None:
            return f"ok      {self.rule.name}"
        return f"BROKEN  {self.rule.name}: {self.rule.text}\n        Seen: {self.breach}"
