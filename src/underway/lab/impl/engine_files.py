"""This module fills the layers of the engines' images, in the layouts of the official ones."""

from collections.abc import Iterable
from pathlib import Path

from underway.lab.impl.conda import PREFIX
from underway.lab.impl.debian import DebianTree
from underway.lab.impl.image_files import copy_files, matching, write_file, write_user

ENGINE_UID = 999
ALPINE_POSTGRES_UID = 70
POSTGRES_HOME = "var/lib/postgresql"

_ENTRYPOINT = """\
#!/bin/sh
case $1 in -* | *.conf) set -- {server} "$@" ;; esac
exec "$@"
"""
_LIBPQ = "libpq.so.5"
# conda puts PostgreSQL's modules among the libraries, whose names begin with "lib".
_POSTGRES_MODULES = ("[!l]*.so", "l[!i]*.so", "libpqwalreceiver.so")
_POSTGRES_SHARED = (
    "*.bki",
    "*.sample",
    "*.sql",
    "*.txt",
    "extension/*",
    "timezonesets/*",
    "tsearch_data/*",
    "zoneinfo/**/*",
)


def postgres_programs_folder(major: int) -> str:
    return f"usr/lib/postgresql/{major}/bin"


def postgres_volume(major: int) -> str:
    return POSTGRES_HOME if major >= 18 else f"{POSTGRES_HOME}/data"


def postgres_modules(tree: Path) -> list[Path]:
    return sorted(matching(tree / PREFIX / "lib", _POSTGRES_MODULES))


def add_libraries(root: Path, system: DebianTree, tree: Path, users: Iterable[Path]) -> None:
    """Add the libraries that these programs and modules need from their conda tree.

    Two versions of an engine often share this layer.
    """
    needed = (library for file in users for library in system.libraries_of(file, within=tree))
    copy_files((library for library in needed if library.name != _LIBPQ), tree, root)


def add_key_value_store(root: Path, tree: Path, name: str) -> None:
    """Add Valkey or Redis."""
    wanted = f"bin/{name}-server", f"bin/{name}-cli", f"lib/lib{name}*.so*"
    copy_files(matching(tree / PREFIX, wanted), tree, root)
    for checker in ("aof", "rdb"):
        (root / PREFIX / f"bin/{name}-check-{checker}").symlink_to(f"{name}-server")
    write_file(root / PREFIX / "bin/docker-entrypoint.sh", _ENTRYPOINT.format(server=f"{name}-server"))
    write_user(root, name, ENGINE_UID)
    (root / "data").mkdir()


def add_postgres(root: Path, tree: Path, major: int, programs: Iterable[str]) -> None:
    """Add PostgreSQL with its contrib extensions, and with its programs where Debian has them."""
    own = matching(tree / PREFIX, (f"lib/{_LIBPQ}", *(f"share/{pattern}" for pattern in _POSTGRES_SHARED)))
    copy_files([*filter(Path.is_file, own), *postgres_modules(tree)], tree, root)
    folder = root / postgres_programs_folder(major)
    copy_files((tree / PREFIX / "bin" / name for name in programs), tree / PREFIX / "bin", folder)
    # The programs look for these two beside their own folder.
    for name in ("lib", "share"):
        (folder.parent / name).symlink_to(f"/{PREFIX}/{name}")
    # initdb asks for the system's locales.
    write_file(root / "usr/bin/locale", "#!/bin/sh\necho C\necho POSIX\n")
    write_file(root / PREFIX / "bin/docker-entrypoint.sh", _ENTRYPOINT.format(server="postgres"))
    write_user(root, "postgres", ENGINE_UID)
    (root / postgres_volume(major)).mkdir(parents=True)


def add_alpine_traits(root: Path, major: int, programs: Iterable[str]) -> None:
    """Give a PostgreSQL image Alpine's user, shell and folder of programs. The C library stays glibc."""
    write_user(root, "postgres", ALPINE_POSTGRES_UID)
    for folder in ("usr/bin", f"{PREFIX}/bin", postgres_volume(major)):
        (root / folder).mkdir(parents=True)
    (root / "usr/bin/sh").symlink_to("busybox")
    for name in programs:
        (root / PREFIX / "bin" / name).symlink_to(f"/{postgres_programs_folder(major)}/{name}")
    if major >= 18:
        # The early images of 18 have this link, which is meant to break a mount at the old path.
        (root / POSTGRES_HOME / "data").symlink_to(".")
