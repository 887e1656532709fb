"""This module fills the base and operator layers. Every `add_` function fills the empty folder `root`."""

import shutil
import struct
import sys
from collections.abc import Iterable
from importlib.metadata import Distribution
from pathlib import Path

from underway.lab.impl.conda import PREFIX
from underway.lab.impl.debian import DebianTree, merge_into_usr
from underway.lab.impl.shell import run

OPERATOR_UID = 65532
PYTHON_VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"
NOT_SOURCE = shutil.ignore_patterns("__pycache__", ".*")

_STANDARD_LIBRARY = f"{PREFIX}/lib/python{PYTHON_VERSION}"
_SITE_PACKAGES = f"{_STANDARD_LIBRARY}/site-packages"
_C_LIBRARY = (
    "ld-linux*",
    "lib[cm].so.*",
    "libdl.so.*",
    "libpthread.so.*",
    "libresolv.so.*",
    "librt.so.*",
    "libutil.so.*",
)
# There are few tools beyond a slim Debian's, so that a script that works here works on a stock image.
_TOOLS = """
    awk base64 basename cat chgrp chmod chown cmp cp cut date dd df diff dirname du echo env expr false
    find grep gunzip gzip head hostname id ionice kill ln ls md5sum mkdir mkfifo mktemp mv nproc od paste
    printf pwd readlink realpath renice rm rmdir sed seq setsid sha256sum sleep sort stat sync tac tail tar
    tee test timeout touch tr true truncate uname uniq wc which whoami xargs yes
"""
_NOT_IN_BUSYBOX = ("dash", "nice", "nohup")
_OPERATOR_COMMAND = f"""\
#!/{PREFIX}/bin/python
import sys

from underway.cli import main

sys.exit(main())
"""

_MAGIC_64_BIT_LITTLE_ENDIAN = b"\x7fELF\x02\x01"


def add_base(root: Path, system: DebianTree) -> None:
    merge_into_usr(root)
    (root / "tmp").mkdir()
    (root / "tmp").chmod(0o1777)
    copy_files(matching(system.libraries, _C_LIBRARY), system.root, root)
    for folder in ("usr/lib", "usr/lib64"):
        (root / folder / system.loader.name).symlink_to("/" / system.loader.relative_to(system.root))
    copy_files(map(system.executable, ("busybox", *_NOT_IN_BUSYBOX)), system.root, root)
    (root / "usr/bin/sh").symlink_to("dash")
    for tool in _TOOLS.split():
        (root / "usr/bin" / tool).symlink_to("busybox")
    write_file(root / "etc/nsswitch.conf", "hosts: files dns\n")


def add_runtime(root: Path, system: DebianTree, python: Path, dependencies: Iterable[Distribution]) -> None:
    proxies = [system.executable(name) for name in ("haproxy", "pgbouncer")]
    for_proxies = (library for each in proxies for library in system.libraries_of(each))
    for_wheels = matching(system.libraries, ("libstdc++.so.6", "libgcc_s.so.1"))
    in_base = matching(system.libraries, _C_LIBRARY)
    copy_files({*proxies, *for_proxies, *for_wheels} - {*in_base}, system.root, root)

    libraries = ("bz2", "crypto", "expat", "ffi", "lzma", "mpdec", "ssl", "uuid", "z", "zstd")
    sonames = matching(python / PREFIX, (f"lib/lib{name}.so.*" for name in libraries))
    copy_files([_interpreter(python), *sonames], python, root)
    for alias in ("python", "python3"):
        (root / PREFIX / "bin" / alias).symlink_to(_interpreter(python).name)
    unused = shutil.ignore_patterns(
        "__pycache__",
        "config-*",
        "ensurepip",
        "idlelib",
        "lib2to3",
        "pydoc_data",
        "site-packages",
        "test",
        "tkinter",
        "turtledemo",
    )
    shutil.copytree(
        python / _STANDARD_LIBRARY, root / _STANDARD_LIBRARY, ignore=unused, copy_function=_copy_stripped
    )

    for dependency in dependencies:
        site = Path(str(dependency.locate_file("")))
        files = (file for file in dependency.files or () if not {"..", "__pycache__"} & set(file.parts))
        copy_files((site / file for file in files), site, root / _SITE_PACKAGES)
    _compile(root, python)
    write_file(root / PREFIX / "bin/underway", _OPERATOR_COMMAND)
    write_user(root, "underway", OPERATOR_UID)
    # The ingress's working directory is as open as /tmp, so that it suits whichever user the pod is given.
    (root / "var/lib/haproxy").mkdir(parents=True)
    (root / "var/lib/haproxy").chmod(0o1777)


def add_package(root: Path, source: Path, python: Path) -> None:
    shutil.copytree(source, root / _SITE_PACKAGES / "underway", ignore=NOT_SOURCE)
    _compile(root, python)


def _interpreter(python: Path) -> Path:
    return python / PREFIX / f"bin/python{PYTHON_VERSION}"


def _compile(root: Path, python: Path) -> None:
    # Layers keep no times, and a read-only root cannot compile again: so trust the byte code as it is.
    flags = ["-q", "-j0", "--invalidation-mode=unchecked-hash", "-s", str(root), "-p", "/"]
    run(
        [_interpreter(python), "-IB", "-m", "compileall", *flags, root],
        "compile the image's Python",
        timeout=600,
    )


def write_user(root: Path, name: str, uid: int) -> None:
    write_file(root / "etc/passwd", f"root:x:0:0::/:/bin/sh\n{name}:x:{uid}:{uid}::/home/{name}:/bin/sh\n")
    write_file(root / "etc/group", f"root:x:0:\n{name}:x:{uid}:\n")


def matching(folder: Path, patterns: Iterable[str]) -> list[Path]:
    return [path for pattern in patterns for path in folder.glob(pattern)]


def copy_files(files: Iterable[Path], source_root: Path, root: Path) -> None:
    wanted = set(files)
    for file in wanted:
        target = root / file.relative_to(source_root)
        target.parent.mkdir(parents=True, exist_ok=True)
        if file.is_symlink() and file.parent / file.readlink().name in wanted:
            target.symlink_to(file.readlink().name)
        else:
            _copy_stripped(file, target)


def _copy_stripped(source: Path | str, target: Path | str) -> None:
    shutil.copyfile(source, target)
    _strip(Path(target))
    shutil.copymode(source, target)


def _strip(path: Path) -> None:
    """Cut an ELF file down to its segments, which are all that the loader reads. Leave other files alone.

    Debugging data is half of an image's bytes, and every node hashes each byte twice.
    """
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


def write_file(path: Path, content: str) -> None:
    """Write a text file, which is executable if it is a script."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content)
    path.chmod(0o755 if content.startswith("#!") else 0o644)
