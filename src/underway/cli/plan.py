"""`underway plan`."""


def plan() -> None:
    """Not built yet."""
