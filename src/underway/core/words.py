"""This module shortens lists for a message, words amounts, and hides secrets that are ordinary words."""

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


def in_bytes(size: float) -> str:
    """Give a size roughly, as in 1.5 GiB or 340 MiB."""
    for unit in "KiB", "MiB", "GiB", "TiB":
        size /= 1024
        if size < 1000 or unit == "TiB":
            break
    return f"{max(size, 0.1):,.{int(size < 10)}f} {unit}"


def some(things: Sequence[object], most: int = 4) -> str:
    """List the first few things, and count the rest."""
    rest = f" and {len(things) - most:,} more" if things[most:] else ""
    return ", ".join(map(str, things[:most])) + rest
