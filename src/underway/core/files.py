"""This module reads a file that a person has named.

The file may be a pipe or a device, so its size cannot be asked first.
"""

from pathlib import Path

from underway.core.errors import Refused


def read_up_to(file: Path, most_bytes: int, called: str = "it") -> bytes:
    """Read at most `most_bytes`. To notice a file that is too large, ask for one byte more.

    `called` is the file's name in the error message.
    """
    try:
        with file.open("rb") as stream:
            return stream.read(most_bytes)
    except OSError as error:
        raise Refused(f"cannot read {called}: {error.strerror}") from None
