"""Users' regular expressions are matched by RE2, in linear time, so that none can hang its reader."""

import re

import re2  # type: ignore[import-untyped]

_OPTIONS = re2.Options()
_OPTIONS.log_errors = False
_OPTIONS.never_capture = True
# Compiling a larger pattern would hold up the masters' event loop, and with it any failover.
_OPTIONS.max_mem = 1 << 18
# Stored constraints may have counts such as a{,2} or a{01}, which RE2 would take for plain text.
_COUNTS = re.compile(r"\\.|\[(?:\\.|[^]\\])+\]|\{(?P<counts>\d+|\d*,\d*)\}")


class Pattern:
    def __init__(self, text: str) -> None:
        """Compile the pattern. Raise ValueError if it is malformed."""
        try:
            self._compiled = re2.compile(_COUNTS.sub(_spelled_out, text), _OPTIONS)
        except re2.error as error:
            raise ValueError(error.args[0].decode()) from None

    def matches(self, value: str) -> bool:
        """Return whether the whole value matches."""
        return self._compiled.fullmatch(value) is not None


def _spelled_out(found: re.Match[str]) -> str:
    if not found["counts"]:
        return found[0]
    least, comma, most = found["counts"].partition(",")
    return f"{{{int(least or 0)}{comma}{most and int(most)}}}"
