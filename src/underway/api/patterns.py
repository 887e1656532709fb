"""Users' regular expressions are matched by RE2, in linear time, so that none can hang its reader."""

import re

import re2  # type: ignore[import-untyped]

_OPTIONS = re2.Options()
_OPTIONS.log_errors = False
_OPTIONS.never_capture = True
# Stored constraints may leave the least count out, as in a{,2}, which RE2 would take for plain text.
_OPEN_REPEAT = re.compile(r"(\\.|\[(?:\\.|[^]\\])+\])|\{(?=,\d*\})")


class Pattern:
    def __init__(self, text: str) -> None:
        """Compile the pattern. Raise ValueError if it is malformed."""
        try:
            self._compiled = re2.compile(_OPEN_REPEAT.sub(lambda found: found[1] or "{0", text), _OPTIONS)
        except re2.error as error:
            raise ValueError(error.args[0].decode()) from None

    def matches(self, value: str) -> bool:
        """Return whether the whole value matches."""
        return self._compiled.fullmatch(value) is not None
