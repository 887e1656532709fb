"""`underway report`."""


def report() -> None:
    """Not built yet."""
