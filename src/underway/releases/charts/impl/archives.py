"""This module unpacks what Helm and the distributions pack, up to a size limit."""

import base64
import io
import tarfile
import zlib

import yaml

from underway.core import Refused

_MAX_MIB = 32
_MAX_CHART_YAML = 65536
_GZIP = b"\x1f\x8b\x08"


def unpack(encoded: bytes | str) -> bytes:
    """Decode base64, and decompress the result if it is gzip."""
    try:
        packed = base64.b64decode(encoded)
        if not packed.startswith(_GZIP):
            return packed
        stream = zlib.decompressobj(wbits=31)
        content = stream.decompress(packed, (_MAX_MIB << 20) + 1)
    except (ValueError, zlib.error):
        raise Refused("it is not gzip in base64") from None
    if len(content) > _MAX_MIB << 20:
        raise Refused(f"it unpacks to more than {_MAX_MIB} MiB")
    if not stream.eof:
        raise Refused("it is cut short")
    return content


def version_inside(chart_content: str) -> str:
    """Return the version of the chart itself, not of a chart that it bundles."""
    try:
        with tarfile.open(fileobj=io.BytesIO(unpack(chart_content)), mode="r:") as archive:
            for member in archive:
                if member.isfile() and member.name.split("/")[1:] == ["Chart.yaml"]:
                    file = archive.extractfile(member)
                    assert file
                    # This loader leaves 1.10 as text.
                    return str(yaml.load(file.read(_MAX_CHART_YAML), yaml.BaseLoader)["version"])
    except (tarfile.TarError, yaml.YAMLError, RecursionError, KeyError, TypeError):
        pass
    raise Refused("it is no chart with a version in its Chart.yaml")
