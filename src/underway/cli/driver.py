"""This module implements `underway driver check`."""

import asyncio
import difflib
import shlex
import signal
import sys

from underway.api.settings import MAX_SELF_FENCE_S
from underway.cli.conformance import RULES, Implementation, Rule, Verdict, command_rig, run_suite
from underway.cli.options import DEFAULTS, Options, Repeated
from underway.cli.text import printable
from underway.core import Refused

_MAX_PATIENCE_S = 600


def check(
    *command: str,
    client: str,
    self_fence_seconds: int = 0,
    rule: Repeated = (),
    patience: float = 10,
    options: Options = DEFAULTS,
) -> None:
    """Test your own engine against the custom driver's contract, on this machine and without Kubernetes.

    Example: `underway driver check --client ./client -- ./engine`

    Args:
        command: What starts the engine's main component in the foreground. Put -- before it.
        client: A command that makes writes and reads, as docs/custom-driver.md describes.
        self_fence_seconds: The bound that the values declare.
        rule: Check only this rule. It can be given more than once.
        patience: How many seconds to wait for each thing that should happen, such as a start.
    """
    if not command:
        raise Refused("give the command that starts the engine, after --")
    if not 0 <= self_fence_seconds <= MAX_SELF_FENCE_S:
        raise Refused(f"--self-fence-seconds must be from 0 to {MAX_SELF_FENCE_S}")
    if not 1 <= patience <= _MAX_PATIENCE_S:
        raise Refused(f"--patience must be from 1 to {_MAX_PATIENCE_S}")
    implementation = Implementation(engine=command, client=_words(client), self_fence_s=self_fence_seconds)
    verdicts = _run(implementation, _chosen(rule), patience, show=options.output == "text")
    broken = sum(each.breach is not None for each in verdicts)
    rules = [
        {"name": each.rule.name, "rule": each.rule.text, "kept": each.breach is None, "seen": each.breach}
        for each in verdicts
    ]
    options.emit({"conforms": not broken, "rules": rules}, f"{len(verdicts) - broken} kept, {broken} broken")
    if broken:
        sys.exit(1)


def _run(implementation: Implementation, rules: list[Rule], patience_s: float, show: bool) -> list[Verdict]:
    def tell(verdict: Verdict) -> None:
        if show:
            print(*map(printable, str(verdict).split("\n", 1)), sep="\n", flush=True)

    # These signals do not reach the engines, which have their own process groups, so they act as Ctrl-C.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: signal.raise_signal(signal.SIGINT))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with command_rig(implementation, patience_s) as rig:
        return asyncio.run(run_suite(rig, rules, patience_s, tell))


def _words(client: str) -> list[str]:
    try:
        if words := shlex.split(client):
            return words
    except ValueError as error:
        raise Refused(f"--client: {str(error).lower()}") from None
    raise Refused("--client needs a command")


def _chosen(names: tuple[str, ...]) -> list[Rule]:
    known = [each.name for each in RULES]
    for name in names:
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            hint = f"did you mean {close[0]}?" if close else f"there are: {', '.join(known)}"
            raise Refused(f"there is no rule {name!r}; {hint}")
    return [each for each in RULES if not names or each.name in names]
