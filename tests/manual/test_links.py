"""Every relative link in the Markdown files leads somewhere."""

import functools
import os
import re
from pathlib import Path
from urllib.parse import unquote

import pytest
from markdown_it import MarkdownIt

from tests.support.checkout import ROOT

MARKDOWN = MarkdownIt("commonmark").enable("table")


def pages():
    for folder, inner, files in os.walk(ROOT):
        inner[:] = [name for name in inner if not name.startswith(".") and name != "build"]
        yield from (Path(folder, name) for name in files if name.endswith(".md"))


@functools.cache
def tokens(page):
    return MARKDOWN.parse(page.read_text())


def anchors(page):
    """As GitHub makes them: a repeated heading gets a number."""
    found = set()
    for opening, heading in zip(tokens(page), tokens(page)[1:], strict=False):
        if opening.type == "heading_open":
            text = "".join(each.content for each in heading.children)
            plain = anchor = re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-")
            repeats = 0
            while anchor in found:
                repeats += 1
                anchor = f"{plain}-{repeats}"
            found.add(anchor)
    return found


def broken_links(page):
    for token in (child for each in tokens(page) for child in each.children or ()):
        link = token.attrs.get("href") or token.attrs.get("src")
        if link and not re.match("[a-z]+:", link):
            path, _, anchor = unquote(link).partition("#")
            target = (page.parent / path).resolve() if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                yield link


def test_every_link_resolves():
    found = list(pages())
    assert ROOT / "docs/guarantees.md" in found
    assert [f"{page.relative_to(ROOT)}: {link}" for page in found for link in broken_links(page)] == []


@pytest.mark.parametrize(
    ("text", "broken"),
    [
        ("# An engine's `pod`\n[a](#an-engines-pod) [b](page.md#an-engines-pod)", []),
        ("# Twice\n# Twice\n[a](#twice-1) [b](#twice-2)", ["#twice-2"]),
        ("| a |\n|---|\n| ![b](gone.png) |", ["gone.png"]),
        ("```sh\n# Comment\n[a](gone.md)\n```\n[b](#comment)", ["#comment"]),
    ],
)
def test_a_broken_link_is_found(tmp_path, text, broken):
    (tmp_path / "page.md").write_text(text)
    assert list(broken_links(tmp_path / "page.md")) == broken


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in (ROOT / "docs").glob("*.md") if f"(docs/{page.name})" not in readme] == []
