"""Reads a file that a person has named. It may be a pipe or a device, so its size cannot be asked first."""

from pathlib import Path

from underway.core.errors import Refused


def read_up_to(file: Path, most_bytes: int, called: str = "it") -> bytes:
    """`called` stands for the file in the refusal. To notice one that is too large, ask for a byte more."""
    try:
        with file.open("rb") as stream:
            return stream.read(most_bytes)
    except OSError as error:
        raise Refused(f"cannot read {called}: {error.strerror}") from None
