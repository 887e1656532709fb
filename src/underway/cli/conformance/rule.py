"""This module defines a rule of the contract between Underway and an engine, and the verdict on a rule."""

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
    """This says what was seen if the rule is broken, and is None if the rule is kept."""

    def __str__(self) -> str:
        if self.breach is None:
            return f"ok      {self.rule.name}"
        return f"BROKEN  {self.rule.name}: {self.rule.text}\n        Seen: {self.breach}"
