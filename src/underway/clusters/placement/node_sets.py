"""This module stores a set of nodes as the bits of a number, so that a rule judges all nodes at once."""

from collections.abc import Iterator, Sequence
from itertools import compress, count

Nodes = int
"""Bit n stands for node number n."""

_FLAGS = bytes.maketrans(b"01", b"\0\1")
_DIGITS = bytes.maketrans(b"\0\1", b"01")


def flagged(flags: Sequence[bool]) -> Nodes:
    return int(b"0" + bytes(flags).translate(_DIGITS)[::-1], 2)


def numbers(nodes: Nodes) -> Iterator[int]:
    return compress(count(), f"{nodes:b}".encode().translate(_FLAGS)[::-1])
