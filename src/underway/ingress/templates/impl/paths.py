"""This module decides where each file goes, relative to the working directory."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from underway.ingress.templates.impl.tree import Fault, Node
from underway.ingress.templates.types import USUAL_WORKING_DIR

CERTIFICATES = "router/certs"
_AUTHORITIES = "router/cacerts"
_ALLOWLISTS = "router/allowlists"
_MAX_NAME_BYTES = 255
_MAX_PATH_BYTES = 1024


def certificate_path(key: str) -> str:
    return f"{CERTIFICATES}/{key}.pem"


def destination_ca_path(key: str) -> str:
    return f"{_AUTHORITIES}/{key}.pem"


def allowlist_path(key: str) -> str:
    return f"{_ALLOWLISTS}/{key}.txt"


def define_paths(defines: Sequence[Node], working_dir: str) -> dict[str, str]:
    """Return the path of each define's file, by the define's name."""
    paths: dict[str, PurePosixPath] = {}
    files = {
        PurePosixPath(each): "the routes' own files" for each in (CERTIFICATES, _AUTHORITIES, _ALLOWLISTS)
    }
    folders = {folder: owner for path, owner in files.items() for folder in path.parents}
    for define in defines:
        path = paths[define.text] = _path(define, working_dir)
        owners = [folders.get(path), *map(files.get, (path, *path.parents))]
        if other := next(filter(None, owners), None):
            raise Fault(f"the file of define {define.text!r} collides with {other}", define.start)
        files[path] = f"that of {define.text!r}"
        folders |= dict.fromkeys(path.parents, files[path])
    return {name: str(path) for name, path in paths.items()}


def _path(define: Node, working_dir: str) -> PurePosixPath:
    path = PurePosixPath(define.text)
    if ".." in path.parts:
        raise Fault(f"define {define.text!r} would leave the working directory", define.start)
    if path.is_absolute():
        path = path.relative_to(
            next(filter(path.is_relative_to, (working_dir, USUAL_WORKING_DIR, path.anchor)))
        )
    if not path.parts or not define.text.isprintable():
        raise Fault(f"define {define.text!r} does not name a file", define.start)
    if len(bytes(path)) > _MAX_PATH_BYTES or any(len(part.encode()) > _MAX_NAME_BYTES for part in path.parts):
        raise Fault("the name of this define is too long for a file", define.start)
    return path
