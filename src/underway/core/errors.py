"""The two kinds of expected failure. Each edge translates its own errors into these."""


class Unavailable(Exception):
    """It may work later. Whether it took effect is unknown."""


class Refused(Exception):
    """It was understood and turned down, and took no effect. Asking again changes nothing."""
