"""`underway ui`."""


def ui() -> None:
    """Not built yet."""
