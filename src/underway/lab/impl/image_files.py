"""What goes into each layer of the lab's images. Every function fills the empty folder `root`."""

import shutil
import sys
from collections.abc import Iterable
from importlib.metadata import Distribution
from pathlib import Path

from underway.lab.impl.conda import PREFIX
from underway.lab.impl.debian import MERGED_INTO_USR, DebianTree
from underway.lab.impl.elf import strip
from underway.lab.impl.shell import run

VALKEY_UID = 999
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
# Little beyond what a slim Debian has, so that a script that works here works on a stock image.
_TOOLS = """
    awk base64 basename cat chgrp chmod chown cmp cp cut date dd df diff dirname du echo env expr false
    find grep gzip head hostname id kill ln ls mkdir mkfifo mktemp mv printf pwd readlink realpath rm rmdir
    sed seq sha256sum sleep sort stat sync tail tar tee test timeout touch tr true truncate uname uniq wc
    which whoami xargs yes
"""
_VALKEY_ENTRYPOINT = """\
#!/bin/sh
case $1 in -* | *.conf) set -- valkey-server "$@" ;; esac
exec "$@"
"""
_OPERATOR_COMMAND = f"""\
#!/{PREFIX}/bin/python
import sys

from underway.cli import main

sys.exit(main())
"""


def add_base(root: Path, system: DebianTree) -> None:
    for folder in MERGED_INTO_USR:
        (root / "usr" / folder).mkdir(parents=True)
        (root / folder).symlink_to(f"usr/{folder}")
    (root / "tmp").mkdir()
    (root / "tmp").chmod(0o1777)
    _copy(_matching(system.libraries, _C_LIBRARY), system.root, root)
    for folder in ("usr/lib", "usr/lib64"):
        (root / folder / system.loader.name).symlink_to("/" / system.loader.relative_to(system.root))
    _copy([system.executable("busybox"), system.executable("dash")], system.root, root)
    (root / "usr/bin/sh").symlink_to("dash")
    for tool in _TOOLS.split():
        (root / "usr/bin" / tool).symlink_to("busybox")
    _write(root / "etc/nsswitch.conf", "hosts: files dns\n")


def add_valkey(root: Path, valkey: Path) -> None:
    wanted = (
        "bin/valkey-server",
        "bin/valkey-cli",
        "lib/libssl.so.*",
        "lib/libcrypto.so.*",
        "lib/libvalkey*.so*",
    )
    _copy(_matching(valkey / PREFIX, wanted), valkey, root)
    for checker in ("valkey-check-aof", "valkey-check-rdb"):
        (root / PREFIX / "bin" / checker).symlink_to("valkey-server")
    _write(root / PREFIX / "bin/docker-entrypoint.sh", _VALKEY_ENTRYPOINT, mode=0o755)
    _add_user(root, "valkey", VALKEY_UID)
    (root / "data").mkdir()


def add_runtime(root: Path, system: DebianTree, python: Path, dependencies: Iterable[Distribution]) -> None:
    haproxy = system.executable("haproxy")
    for_wheels = _matching(system.libraries, ("libstdc++.so.6", "libgcc_s.so.1"))
    in_base = _matching(system.libraries, _C_LIBRARY)
    _copy({haproxy, *system.libraries_of(haproxy), *for_wheels} - {*in_base}, system.root, root)

    libraries = ("bz2", "crypto", "expat", "ffi", "lzma", "mpdec", "ssl", "uuid", "z", "zstd")
    sonames = _matching(python / PREFIX, (f"lib/lib{name}.so.*" for name in libraries))
    _copy([_interpreter(python), *sonames], python, root)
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
        _copy((site / file for file in files), site, root / _SITE_PACKAGES)
    _compile(root, python)
    _write(root / PREFIX / "bin/underway", _OPERATOR_COMMAND, mode=0o755)
    _add_user(root, "underway", OPERATOR_UID)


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


def _add_user(root: Path, name: str, uid: int) -> None:
    _write(root / "etc/passwd", f"root:x:0:0::/:/bin/sh\n{name}:x:{uid}:{uid}::/home/{name}:/bin/sh\n")
    _write(root / "etc/group", f"root:x:0:\n{name}:x:{uid}:\n")


def _matching(folder: Path, patterns: Iterable[str]) -> list[Path]:
    return [path for pattern in patterns for path in folder.glob(pattern)]


def _copy(files: Iterable[Path], source_root: Path, root: Path) -> None:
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
    strip(Path(target))
    shutil.copymode(source, target)


def _write(path: Path, content: str, mode: int = 0o644) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content)
    path.chmod(mode)
