"""`underway init`."""


def init() -> None:
    """Not built yet."""
