"""This module draws a trace as a self-contained SVG image, which follows the viewer's light or dark theme."""

import itertools
import math
import statistics
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from html import escape
from typing import NamedTuple

from underway.cli.drilling.types import Change, Interruption, Slot, Trace

_WIDTH, _HEIGHT = 900, 420
_LEFT, _RIGHT, _TOP, _BOTTOM = 72, 872, 116, 364
_LABEL_WIDTH = 150
_TICKS_S = (0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400)
_MOST_TICKS = 10
_STYLE = """
text{font:12px Inter,system-ui,sans-serif;fill:#59636e}
.paper{fill:#fff}.ink{fill:#1f2328;font-weight:600}.title{font-size:16px}.grid{stroke:#e1e6eb}
.slowest,.mean{fill:none;stroke-linejoin:round;stroke-linecap:round}
.slowest{stroke:#6cb0f5}.mean{stroke:#0550ae;stroke-width:1.5}
.mark{stroke:#bc4c00}.guess{stroke-dasharray:4 3}.peak{fill:#bc4c00}.interruption{fill:#bc4c00;opacity:.14}
@media (prefers-color-scheme:dark){
text{fill:#9198a1}.paper{fill:#0d1117}.ink{fill:#e6edf3}.grid{stroke:#262c36}
.slowest{stroke:#316dca}.mean{stroke:#a5d6ff}.mark{stroke:#f0883e}.peak,.interruption{fill:#f0883e}}
"""
# A change is recorded after the clients have gone on, and a busy API server may take its time.
_RECORDED_WITHIN_S = 3.0
# A slow write may have any cause, so only one that is close to a change is put down to it.
_HELD_WITHIN_S = 0.5
_STANDS_OUT = 2


class Mark(NamedTuple):
    change: Change
    at_s: float
    interruption: Interruption | None
    """Without an interruption, `at_s` is only the time at which the change was noticed."""


def plot(title: str, trace: Trace, changes: Sequence[Change]) -> str:
    axes, marks = _Axes(trace), place(changes, trace)
    summary = _summary(trace, changes)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{_HEIGHT}" '
        f'viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img">',
        f"<title>{_escaped(title)}</title><desc>{_escaped(summary)}</desc><style>{_STYLE}</style>",
        f'<rect class="paper" width="{_WIDTH}" height="{_HEIGHT}" rx="8"/>',
        _text(20, 30, title, "ink title"),
        _text(20, 50, summary),
        *_grid(axes),
        *_interruptions(axes, trace),
        _curve(axes, trace, "slowest", lambda slot: slot.slowest_ms),
        _curve(axes, trace, "mean", lambda slot: slot.mean_ms),
        *_marks(axes, marks),
        *_legend(trace),
        "</svg>\n",
    ]
    return "\n".join(parts)


class _Axes:
    """The latency axis is logarithmic, since a pause can be ten thousand times as long as a usual write."""

    def __init__(self, trace: Trace) -> None:
        self.length_s = max(trace.length_s, trace.slot_s)
        fastest_ms = min((slot.mean_ms for slot in trace.slots), default=1)
        slowest_ms = max((slot.slowest_ms for slot in trace.slots), default=1)
        self.lowest = math.floor(math.log10(max(fastest_ms, 0.01)))
        self.highest = max(self.lowest + 2, math.ceil(math.log10(max(slowest_ms, 0.01))))

    def x(self, at_s: float) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * min(at_s / self.length_s, 1), 1)

    def y(self, ms: float) -> float:
        decades = math.log10(max(ms, 10.0**self.lowest)) - self.lowest
        return round(_BOTTOM - (_BOTTOM - _TOP) * min(decades / (self.highest - self.lowest), 1), 1)


def _summary(trace: Trace, changes: Sequence[Change]) -> str:
    kinds = Counter(change.kind.lower() for change in changes)
    counted = ", ".join(f"{count:,} {kind}{'s' * (count > 1)}" for kind, count in kinds.items())
    slowest = _latency(max((slot.slowest_ms for slot in trace.slots), default=0))
    length = _time(trace.length_s, trace.length_s / _MOST_TICKS)
    return f"{counted or 'No change of the active'} in {length}. The slowest write took {slowest}."


def _grid(axes: _Axes) -> Iterator[str]:
    for power in range(axes.lowest, axes.highest + 1):
        y = axes.y(10.0**power)
        yield f'<path class="grid" d="M{_LEFT} {y}H{_RIGHT}"/>'
        yield _text(_LEFT - 8, y + 4, _latency(10.0**power), anchor="end")
    step_s = next((each for each in _TICKS_S if axes.length_s / each <= _MOST_TICKS), _TICKS_S[-1])
    for tick in range(int(axes.length_s / step_s) + 1):
        x = axes.x(tick * step_s)
        yield f'<path class="grid" d="M{x} {_BOTTOM}v5"/>'
        yield _text(x, _BOTTOM + 19, _time(tick * step_s, step_s), anchor="middle")


def _interruptions(axes: _Axes, trace: Trace) -> Iterator[str]:
    for left, right in dict.fromkeys((axes.x(a), axes.x(b)) for a, b in trace.interruptions):
        yield f'<path class="interruption" d="M{left} {_TOP}H{max(right, left + 2):g}V{_BOTTOM}H{left}z"/>'


def _curve(axes: _Axes, trace: Trace, name: str, value: Callable[[Slot], float]) -> str:
    """Draw one curve, with a gap wherever no write began."""
    steps, last_s = [], -math.inf
    for slot in trace.slots:
        point = f"{axes.x(slot.at_s)} {axes.y(value(slot))}"
        steps.append(f"L{point}" if slot.at_s - last_s < 1.5 * trace.slot_s else f"M{point}h0")
        last_s = slot.at_s
    return f'<path class="{name}" d="{"".join(steps)}"/>'


def _marks(axes: _Axes, marks: Sequence[Mark]) -> Iterator[str]:
    """Draw a line and a tooltip for each mark. Where marks crowd, some get no label."""
    free_from = 0.0
    for mark, following in itertools.zip_longest(marks, marks[1:]):
        x, change, met = axes.x(mark.at_s), mark.change, mark.interruption
        waited_ms = 1000 * (met.to_s - met.from_s) if met else 0
        what = f"{change.kind}, {_latency(waited_ms)}" if met else f"{change.kind}, about here"
        who = f"{change.old} → {change.new}"
        crowded = following is not None and axes.x(following.at_s) < x + _LABEL_WIDTH
        leftward = x + _LABEL_WIDTH > _WIDTH or (crowded and x - _LABEL_WIDTH >= free_from)
        labelled = x - _LABEL_WIDTH * leftward >= free_from
        yield f"<g><title>{_escaped(f'{what}: {who}')}</title>"
        yield f'<path class="mark{" guess" * (not met)}" d="M{x} {_TOP - 42 * labelled}V{_BOTTOM}"/>'
        if met:
            yield f'<circle class="peak" cx="{x}" cy="{axes.y(waited_ms)}" r="3.5"/>'
        if labelled:
            beside, anchor = (x - 6, "end") if leftward else (x + 6, "start")
            yield _text(beside, _TOP - 31, what, "ink", anchor)
            yield _text(beside, _TOP - 15, who, anchor=anchor)
            free_from = x + _LABEL_WIDTH * (not leftward)
        yield "</g>"


def _legend(trace: Trace) -> Iterator[str]:
    y = _HEIGHT - 16
    entries = (
        ("mean", "h18", "Mean"),
        ("slowest", "h18", f"Slowest in each {_latency(1000 * trace.slot_s)}"),
        ("interruption", "m0 -6h18v12h-18z", "Clients reconnect"),
        ("mark", "m14 -7v14", "The active changes"),
    )
    for x, (name, shape, meaning) in zip((_LEFT, 160, 350, 500), entries, strict=True):
        yield f'<path class="{name}" d="M{x} {y - 4}{shape}"/>{_text(x + 24, y, meaning)}'


def _text(x: float, y: float, words: str, classes: str = "", anchor: str = "start") -> str:
    return f'<text x="{x:g}" y="{y:g}" class="{classes}" text-anchor="{anchor}">{_escaped(words)}</text>'


def _escaped(words: str) -> str:
    """Escape text for XML, and replace control characters, which XML cannot represent."""
    return escape("".join(each if each.isprintable() else "\N{REPLACEMENT CHARACTER}" for each in words))


def _latency(ms: float) -> str:
    if ms >= 1000:
        return f"{round(ms / 1000, 1):,g} s"
    return f"{ms:.0f} ms" if ms >= 10 else f"{ms:.2g} ms"


def _time(seconds: float, step_s: float) -> str:
    size, unit = (3600, "h") if step_s >= 3600 else (60, "min") if step_s >= 60 else (1, "s")
    return f"{round(seconds / size, 1):g} {unit}"


def place(changes: Sequence[Change], trace: Trace) -> list[Mark]:
    """Match each change, from the last to the first, to the latest interruption that it can have caused.

    A Subdomain's history has whole seconds, by another machine's clock, and a switchover is over in a
    hundredth of one. But the clients know exactly when their connections closed, or their writes were held.
    """
    marks, unclaimed = [], list(trace.interruptions)
    noticed = [-math.inf, *(change.before_s - trace.origin_s for change in changes)]
    for change, (previous_s, before_s) in reversed(
        list(zip(changes, itertools.pairwise(noticed), strict=True))
    ):
        after_s = change.after_s - trace.origin_s
        while unclaimed and unclaimed[-1].from_s > before_s:
            unclaimed.pop()
        if change.closes and unclaimed and unclaimed[-1].to_s >= after_s - _RECORDED_WITHIN_S:
            met: Interruption | None = unclaimed.pop()
        else:
            met = _held_write(trace, previous_s, before_s, after_s - _HELD_WITHIN_S)
        marks.append(Mark(change, met.from_s if met else min(before_s, trace.length_s), met))
    return sorted(marks, key=lambda mark: mark.at_s)


def _held_write(trace: Trace, after_s: float, before_s: float, ended_after_s: float) -> Interruption | None:
    """Return the slowest write that began between two times, if it stands out from the usual ones."""
    near = [
        slot
        for slot in trace.slots
        if after_s <= slot.at_s <= before_s
        and slot.at_s + trace.slot_s + slot.slowest_ms / 1000 >= ended_after_s
    ]
    if not near:
        return None
    slowest = max(near, key=lambda slot: slot.slowest_ms)
    if slowest.slowest_ms < _STANDS_OUT * statistics.median(slot.slowest_ms for slot in trace.slots):
        return None
    return Interruption(slowest.at_s, slowest.at_s + slowest.slowest_ms / 1000)
