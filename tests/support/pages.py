"""The shell commands in a page of the manual.

A `sh` block that no test can run has an HTML comment with the reason on the line before it.
"""

import re
import shlex
from dataclasses import dataclass

from tests.support.checkout import ROOT

_BLOCK = re.compile(
    r"(?:^<!--(?P<excuse>[^\n]*)-->\n+)?^```sh\n(?P<script>.*?)^```$", re.MULTILINE | re.DOTALL
)


@dataclass(frozen=True)
class Block:
    script: str
    excuse: str | None

    @property
    def lines(self):
        return [line for line in self.script.replace("\\\n", " ").splitlines() if _words(line)]


def blocks(page):
    return [Block(**found.groupdict()) for found in _BLOCK.finditer((ROOT / page).read_text())]


def cluster_lines(page):
    """Those to run against a cluster."""
    lines = [line for block in blocks(page) if block.excuse is None for line in block.lines]
    return [line for line in lines if not line.startswith("make ")]


def make_lines(page):
    """Those to run in a clone, by their target."""
    lines = [line for block in blocks(page) for line in block.lines]
    return {line.split()[1]: line for line in lines if line.startswith("make ")}


def underway_commands(line):
    """The arguments of each `underway` in it, also of one that follows `--`."""
    words = _words(line)
    for index, word in enumerate(words):
        before = words[index - 1] if index else "&&"
        if word.rpartition("/")[2] == "underway" and before in ("&&", ";", "|", "--", "sudo", "kubectl"):
            rest = words[index + 1 :]
            yield rest[: next((at for at, each in enumerate(rest) if each[:1] in "&;|<>"), None)]


def _words(line):
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    return list(lexer)


def bash(lines):
    """The argv that runs them in one shell, which shows each and stops at the first that fails."""
    return ["bash", "-exo", "pipefail", "-c", "\n".join(lines)]
