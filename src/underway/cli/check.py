"""`underway check`."""


def check() -> None:
    """Not built yet."""
