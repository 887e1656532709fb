"""This module fills the layers of the lab's images. Every `add_` function fills the empty folder `root`."""

import shutil
import sys
from collections.abc import Iterable
from importlib.metadata import Distribution
from pathlib import Path

from underway.lab.impl.conda import PREFIX
from underway.lab.impl.debian import MERGED_INTO_USR, DebianTree
from underway.lab.impl.elf import strip
from underway.lab.impl.shell import run

ENGINE_UID = 999
POSTGRES_DATA = "var/lib/postgresql/data"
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
_ENGINE_ENTRYPOINT = """\
#!/bin/sh
case $1 in -* | *.conf) set -- {server} "$@" ;; esac
exec "$@"
"""
_LIBPQ = "libpq.so.5"
_POSTGRES_MODULES = (
    "auto_explain",
    "dict_snowball",
    "libpqwalreceiver",
    "pg_stat_statements",
    "plpgsql",
    "utf8_and_iso8859_1",
    "utf8_and_win",
)
_POSTGRES_SHARED = (
    "*.bki",
    "*.sample",
    "*.sql",
    "*.txt",
    "extension/pg_stat_statements*",
    "extension/plpgsql*",
    "timezonesets/*",
    "tsearch_data/*",
    "zoneinfo/**/*",
)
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
    _copy(map(system.executable, ("busybox", *_NOT_IN_BUSYBOX)), system.root, root)
    (root / "usr/bin/sh").symlink_to("dash")
    for tool in _TOOLS.split():
        (root / "usr/bin" / tool).symlink_to("busybox")
    _write(root / "etc/nsswitch.conf", "hosts: files dns\n")


def add_libraries(root: Path, system: DebianTree, tree: Path, programs: Iterable[str]) -> None:
    """Add the libraries that the programs need from their conda tree.

    Two versions of an engine often share this layer.
    """
    files = (tree / PREFIX / "bin" / name for name in programs)
    needed = (library for file in files for library in system.libraries_of(file, within=tree))
    _copy((library for library in needed if library.name != _LIBPQ), tree, root)


def add_key_value_store(root: Path, tree: Path, name: str) -> None:
    """Add Valkey or Redis."""
    _copy(
        _matching(tree / PREFIX, (f"bin/{name}-server", f"bin/{name}-cli", f"lib/lib{name}*.so*")), tree, root
    )
    for checker in ("aof", "rdb"):
        (root / PREFIX / f"bin/{name}-check-{checker}").symlink_to(f"{name}-server")
    _add_engine(root, name, server=f"{name}-server", data="data")


def add_postgres(root: Path, tree: Path, programs: Iterable[str]) -> None:
    wanted = (
        *(f"bin/{name}" for name in programs),
        f"lib/{_LIBPQ}",
        *(f"lib/{name}.so" for name in _POSTGRES_MODULES),
        *(f"share/{pattern}" for pattern in _POSTGRES_SHARED),
    )
    _copy(filter(Path.is_file, _matching(tree / PREFIX, wanted)), tree, root)
    # initdb asks for the system's locales.
    _write(root / "usr/bin/locale", "#!/bin/sh\necho C\necho POSIX\n", mode=0o755)
    _add_engine(root, "postgres", server="postgres", data=POSTGRES_DATA)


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


def _add_engine(root: Path, user: str, *, server: str, data: str) -> None:
    _write(root / PREFIX / "bin/docker-entrypoint.sh", _ENGINE_ENTRYPOINT.format(server=server), mode=0o755)
    _add_user(root, user, ENGINE_UID)
    (root / data).mkdir(parents=True)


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
