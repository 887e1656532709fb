"""`underway why`."""


def why() -> None:
    """Not built yet."""
