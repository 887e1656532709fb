"""Draws docs/pauses.svg from the results that the switchover and failover benchmarks have kept."""

import json
import math
import sys
from pathlib import Path

from benchmarks.comparison import RESULTS, UNDERWAY, Runs

CHART = Path(__file__).parents[1] / "docs/pauses.svg"
ENGINES = {"valkey": "Valkey", "postgres": "PostgreSQL"}
EVENTS = {"switchover": "switchover", "kill engine": "kill -9", "freeze engine": "freeze"}
TICKS_MS = (1, 10, 100, 1000, 10_000)

_WIDTH, _LEFT, _RIGHT, _TOP, _ROW = 760, 180, 690, 64, 20
_MOST_MS = 30_000
# Light, then dark. The chart has a background of its own, since a page's theme may not be the system's.
_COLOURS = {
    "paper": ("#ffffff", "#0d1117"),
    "ink": ("#1f2328", "#e6edf3"),
    "grid": ("#d8dee4", "#30363d"),
    "ours": ("#0969da", "#58a6ff"),
    "theirs": ("#656d76", "#9198a1"),
}


def draw(results):
    marks, y = [], _TOP
    for driver, engine in ENGINES.items():
        for event, title in EVENTS.items():
            if contestants := results.get(driver, {}).get(event):
                y += 1.5 * _ROW
                marks.append(_text(16, y, f"{engine}, {title}", "ink", font_weight="bold"))
                for name, runs in contestants.items():
                    y += _ROW
                    marks += _row(y, name, Runs(**runs))
    height = y + 1.5 * _ROW
    dark = "".join(f".{name}{{fill:{colour}}}" for name, (_, colour) in _COLOURS.items())
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{height:g}"'
        f' viewBox="0 0 {_WIDTH} {height:g}" font-family="sans-serif" font-size="13">',
        f"<style>@media (prefers-color-scheme:dark){{{dark}}}</style>",
        _shape("rect", "paper", width=_WIDTH, height=height),
        _text(16, 26, "Pause in writes: median and range, on a logarithmic scale", "ink", font_size=15),
        *_axis(bottom=y + _ROW / 2),
        *marks,
        "</svg>",
    ]
    return "\n".join(lines) + "\n"


def _axis(bottom):
    for ms in TICKS_MS:
        yield _text(_x(ms), _TOP - 4, _duration(ms), "theirs", text_anchor="middle")
        yield _shape("rect", "grid", x=_x(ms), y=_TOP + 8, width=1, height=bottom - _TOP - 8)


def _row(y, name, runs):
    colour = "ours" if name == UNDERWAY else "theirs"
    least, most = _x(min(runs.pauses_ms)), _x(max(runs.pauses_ms))
    lost = f", {runs.lost:,} lost" if runs.lost else ""
    yield _text(28, y, name, colour)
    yield _shape("rect", colour, x=least, y=y - 1, width=most - least, height=2)
    yield _shape("circle", colour, cx=_x(runs.median_ms), cy=y, r=4.5)
    yield _text(most + 10, y, _duration(runs.median_ms) + lost, colour)


def _x(ms):
    return _LEFT + (_RIGHT - _LEFT) * math.log(ms, _MOST_MS)


def _duration(ms):
    return f"{ms:.3g} ms" if round(ms) < 1000 else f"{ms / 1000:.3g} s"


def _text(x, middle, words, colour, **attributes):
    return _shape("text", colour, words, x=x, y=middle + 4.5, **attributes)


def _shape(tag, colour, content="", **attributes):
    rest = "".join(
        f' {name.replace("_", "-")}="{value if isinstance(value, str) else round(value, 1)}"'
        for name, value in attributes.items()
    )
    return f'<{tag} class="{colour}" fill="{_COLOURS[colour][0]}"{rest}>{content}</{tag}>'


if __name__ == "__main__":
    if not RESULTS.exists():
        sys.exit(f"There is no {RESULTS}. Run `make bench` first.")
    CHART.write_text(draw(json.loads(RESULTS.read_text())))
