"""There are two kinds of expected failure.

Code that calls another system translates its errors into these.
"""


class Unavailable(Exception):
    """The operation may work later. Whether it took effect is unknown."""


class Refused(Exception):
    """The request was understood and turned down, and took no effect. Asking again changes nothing."""
