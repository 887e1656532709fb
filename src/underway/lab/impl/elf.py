"""This module strips debugging data, which is half of an image's bytes. Every node hashes each byte twice."""

import struct
from pathlib import Path

_MAGIC_64_BIT_LITTLE_ENDIAN = b"\x7fELF\x02\x01"


def strip(path: Path) -> None:
    """Keep only the segments, which are all that the loader reads. Other kinds of file stay as they are."""
    with path.open("r+b") as file:
        header = bytearray(file.read(64))
        if not header.startswith(_MAGIC_64_BIT_LITTLE_ENDIAN):
            return
        (table_offset,) = struct.unpack_from("<Q", header, 32)
        entry_size, entries = struct.unpack_from("<HH", header, 54)
        if entries == 0:
            return
        file.seek(table_offset)
        end = table_offset + entry_size * entries
        for _ in range(entries):
            offset, size = struct.unpack_from("<8xQ16xQ", file.read(entry_size))
            end = max(end, offset + size)
        # The section table lay beyond the cut.
        struct.pack_into("<Q", header, 40, 0)
        struct.pack_into("<HH", header, 60, 0, 0)
        file.seek(0)
        file.write(header)
        file.truncate(end)
