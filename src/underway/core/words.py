"""This module hides secrets that are too short to be replaced wherever their letters occur."""

import re
from collections.abc import Collection


def without_words(text: str, words: Collection[str], mask: str) -> str:
    """Mask each word where it is no part of a longer word, or of a number such as 1.2.3."""
    if not words:
        return text
    any_word = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
    return re.sub(rf"(?<![^\W_])(?<![0-9]\.)(?:{any_word})(?![^\W_]|\.[0-9])", lambda _: mask, text)
