"""This module lays out trees of styled text for a terminal or a pipe. No text is ever read as markup."""

import shutil
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from rich.console import Console
from rich.text import Text

from underway.cli.text import printable

Span = str | tuple[str, str]
"""A span is plain text, or a pair of text and style."""

_NARROWEST = 20
_HOME, _CLEAR_LINE, _CLEAR_BELOW = "\x1b[H", "\x1b[K", "\x1b[J"
_ASCII = str.maketrans("├└│─✓✗▸‖○█░", "|`|-+x>=o#.")


@dataclass
class Node:
    text: Text
    children: list["Node"] = field(default_factory=list)
    mark: Span | None = None
    notes: list[Text] = field(default_factory=list)
    """These further lines are shown below the node's text."""


def line(*spans: Span) -> Text:
    styled = ((each, "") if isinstance(each, str) else each for each in spans)
    return Text.assemble(*((printable(text), style) for text, style in styled))


def columns(rows: Sequence[Sequence[Span]]) -> list[Text]:
    """Align the rows in columns. A column that is empty throughout takes no room."""
    cells = [[line(each) for each in row] for row in rows]
    widths = [max(each.cell_len for each in column) for column in zip_longest(*cells, fillvalue=Text())]
    lines = []
    for row in cells:
        padded = (
            each + " " * (width - each.cell_len) for each, width in zip(row, widths, strict=False) if width
        )
        lines.append(joined := Text("  ").join(padded))
        joined.rstrip()
    return lines


@dataclass(frozen=True)
class Screen:
    """A default screen suits a pipe: it has no colour and no wrapping, so that grep finds whole sentences."""

    width: int | None = None
    colour: bool = False
    unicode: bool = True

    @staticmethod
    def of_output() -> "Screen":
        console = Console()
        unicode = console.encoding.startswith("utf")
        if not sys.stdout.isatty():
            return Screen(unicode=unicode)
        return Screen(console.width, not console.no_color and not console.is_dumb_terminal, unicode)

    def text(self, trees: Sequence[Node]) -> str:
        """Render the trees, with an empty line between them."""
        console = Console(force_terminal=True, color_system="standard", no_color=False)
        shown = "\n\n".join(
            "\n".join(self._painted(each, console) for each in self._lines(tree, "", "", console))
            for tree in trees
        )
        return shown if self.unicode else shown.translate(_ASCII)

    def frame(self, trees: Sequence[Node]) -> str:
        """Render one frame of a watch. On a terminal it replaces the last, and its top stays in view."""
        if self.width is None:
            return self.text(trees) + "\n"
        width, height = shutil.get_terminal_size()
        lines = Screen(width, self.colour, self.unicode).text(trees).split("\n")
        if len(lines) >= height:
            kept = max(1, height - 2)
            lines[kept:] = [f"and {len(lines) - kept:,} more lines"]
        return _HOME + "\n".join(each + _CLEAR_LINE for each in lines) + _CLEAR_BELOW

    def _painted(self, text: Text, console: Console) -> str:
        text.rstrip()
        if not self.colour:
            return text.plain
        return "".join(
            each.style.render(each.text) if each.style else each.text for each in text.render(console)
        )

    def _lines(self, node: Node, branch: str, trunk: str, console: Console) -> Iterator[Text]:
        lead = line((branch, "dim"), *([node.mark, " "] if node.mark else []))
        hanging = ("│ " if node.children else "  ") * bool(node.mark or node.children)
        for text in (node.text, *node.notes):
            room = self.width and max(_NARROWEST, self.width - len(trunk + hanging))
            for part in text.wrap(console, room) if room and text.cell_len > room else [text]:
                yield lead + part
                lead = line((trunk + hanging, "dim"))
        for child in node.children:
            last = child is node.children[-1]
            yield from self._lines(
                child, trunk + ("└─ " if last else "├─ "), trunk + ("   " if last else "│  "), console
            )
