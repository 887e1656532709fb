"""This module holds a template's source with the changes to it. What no change touches stays as it was."""

import re
from collections.abc import Iterator

from underway.ingress.templates.impl.tree import Node, line_of
from underway.ingress.templates.types import Migration, Note

_SILENT_ACTION = re.compile(r"\{\{[\s-]*(?:(?:range|if|with|else|end)\b|/\*|\$\w+\s*:?=).*?\}\}")
_ACTION = re.compile(r"\{\{.*?\}\}")


class Draft:
    def __init__(self, source: str) -> None:
        self.source = source
        self.newline = "\r\n" if "\r\n" in source else "\n"
        self._edits: list[tuple[int, int, str]] = []
        self._notes: list[tuple[int, str]] = []

    def replace(self, start: int, end: int, text: str) -> None:
        self._edits.append((start, end, text))

    def insert(self, position: int, text: str) -> None:
        self.replace(position, position, text)

    def remove_action(self, start: int, end: int) -> None:
        """Remove the action, and its line too if nothing else is on that line."""
        first, after = self.source.rfind("\n", 0, start) + 1, self.source.find("\n", end) + 1
        if after and not (self.source[first:start] + self.source[end:after]).strip():
            start, end = first, after
        self.replace(start, end, "")

    def note(self, position: int, text: str) -> None:
        """Ask a person to look at this line."""
        self._notes.append((position, text))

    def words_before(self, position: int) -> list[str]:
        """Return the words before `position` on its line, with `_` for each action that prints.

        A word that has only begun counts too.
        """
        line = self.source[self.source.rfind("\n", 0, position) + 1 : position]
        return _ACTION.sub("_", _SILENT_ACTION.sub("", line)).split()

    def find(self, pattern: re.Pattern[str], within: Node) -> Iterator[re.Match[str]]:
        """Find the pattern in the text that is printed, and so not in actions or the template's comments."""
        for node in within.walk():
            if node.kind == "text":
                yield from pattern.finditer(self.source, node.start, node.end)

    def finish(self) -> Migration:
        pieces, applied, done = [], [], 0
        for start, end, text in sorted(self._edits, key=lambda edit: edit[:2]):
            # An edit that lies within another is dropped, since its text is gone.
            if start >= done:
                pieces += [self.source[done:start], text]
                applied.append((end, text.count("\n") - self.source.count("\n", start, end)))
                done = end
        notes = []
        for position, text in sorted(self._notes):
            line = line_of(self.source, position)
            notes.append(Note(line + sum(lines for end, lines in applied if end <= position), line, text))
        return Migration("".join(pieces) + self.source[done:], tuple(dict.fromkeys(notes)))
