"""Text from the cluster, made safe for a terminal."""


def printable(text: str) -> str:
    """Control characters are shown, never obeyed."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)
