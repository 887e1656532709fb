"""This module shortens lists for a message, counts things, and hides secrets that are ordinary words."""

import re
from collections.abc import Collection, Sequence


def without_words(text: str, words: Collection[str], mask: str) -> str:
    """Mask each word where it is no part of a longer word, or of a number such as 1.2.3.

    This is for secrets that are too short to be replaced wherever their letters occur.
    """
    if not words:
        return text
    any_word = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
    return re.sub(rf"(?<![^\W_])(?<![0-9]\.)(?:{any_word})(?![^\W_]|\.[0-9])", lambda _: mask, text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def some(things: Sequence[object], most: int = 4) -> str:
    """List the first few things, and count the rest."""
    rest = f" and {len(things) - most:,} more" if things[most:] else ""
    return ", ".join(map(str, things[:most])) + rest
