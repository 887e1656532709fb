"""`underway install`."""


def install() -> None:
    """Not built yet."""
