"""This module downloads and unpacks packages of Debian 13 from the machine's mirror, and installs none."""

import os
import shlex
import shutil
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from underway.lab.errors import LabError
from underway.lab.impl.cache import Cache
from underway.lab.impl.progress import download_bar, spinner
from underway.lab.impl.shell import run

SUITE = "trixie"
MIRROR_VARIABLE = "UNDERWAY_DEBIAN_MIRROR"
_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
_DEBIAN_SUITES = {"bullseye", "bookworm", SUITE, "forky", "oldstable", "stable", "testing", "unstable", "sid"}


@dataclass(frozen=True)
class DebianTree:
    """A tree holds unpacked packages with all their dependencies, down to the C library."""

    root: Path

    @property
    def libraries(self) -> Path:
        return self.loader.parent

    @property
    def loader(self) -> Path:
        return next(self.root.glob("usr/lib/*-linux-gnu/ld-linux*"))

    def executable(self, name: str) -> Path:
        in_bin = self.root / "usr/bin" / name
        return in_bin if in_bin.exists() else self.root / "usr/sbin" / name

    def libraries_of(self, executable: Path, within: Path | None = None) -> list[Path]:
        """Return the executable's libraries that lie in this tree, or in the tree `within`."""
        listing = run(
            [self.loader, "--library-path", self._library_path, "--list", executable],
            f"list the libraries of {executable.name}",
        )
        found = (line.partition(" => ")[2].rpartition(" (")[0] for line in listing.splitlines())
        return [Path(os.path.normpath(path)) for path in found if path.startswith(str(within or self.root))]

    def launcher(self, name: str) -> str:
        """Return a script that runs the program outside the tree, with the tree's libraries."""
        loader = shlex.join([str(self.loader), "--library-path", self._library_path])
        # --argv0: a program that executes itself again, as HAProxy does to reload, comes back here.
        return f'#!/bin/sh\nexec {loader} --argv0 "$0" {shlex.quote(str(self.executable(name)))} "$@"\n'

    @property
    def _library_path(self) -> str:
        return f"{self.libraries}:{self.root / 'usr/lib'}"


def debian_tree(cache: Cache, name: str, packages: Sequence[str]) -> DebianTree:
    def build(tree: Path) -> None:
        if not shutil.which("apt-get"):
            raise LabError(f"Fetching {packages[0]} needs apt-get, so Debian or a system based on it.")
        merge_into_usr(tree)
        with cache.locked("apt", timeout=1800), tempfile.TemporaryDirectory(dir=tree) as archives:
            _download(cache.root / "apt", Path(archives), packages)
            with spinner(f"Unpacking {packages[0]}"), ThreadPoolExecutor(2) as pool:
                list(pool.map(lambda archive: _unpack(archive, tree), Path(archives).glob("*.deb")))

    return DebianTree(cache.entry(name, (SUITE, *packages), build))


def merge_into_usr(root: Path) -> None:
    """Make /bin, /lib and their like as Debian has them: links to folders in /usr."""
    for folder in ("bin", "sbin", "lib", "lib64"):
        (root / "usr" / folder).mkdir(parents=True)
        (root / folder).symlink_to(f"usr/{folder}")


def debian_mirrors(sources: str) -> list[str]:
    """Pick the mirrors from lines of a suite and an address. Others fail the check of Debian's signature."""
    pairs = (line.partition(" ") for line in sources.splitlines())
    if mirrors := sorted({address for suite, _, address in pairs if suite in _DEBIAN_SUITES}):
        return mirrors
    raise LabError(
        "The lab's programs are those of Debian 13, and this machine's apt has no Debian mirror, as on "
        f"Ubuntu. Set {MIRROR_VARIABLE} to the address of one."
    )


def _sources() -> str:
    listing = ["apt-get", "indextargets", "--no-release-info", "--format", "$(RELEASE) $(REPO_URI)"]
    mirrors = os.environ.get(MIRROR_VARIABLE, "").split() or debian_mirrors(
        run(listing, "list apt's sources")
    )
    if not _KEYRING.exists():
        raise LabError(f"The lab checks Debian's packages with {_KEYRING}. Install debian-archive-keyring.")
    return "".join(f"deb [signed-by={_KEYRING}] {mirror} {SUITE} main\n" for mirror in mirrors)


def _download(state: Path, archives: Path, packages: Sequence[str]) -> None:
    for folder in (state / "lists/partial", archives / "partial"):
        folder.mkdir(parents=True, exist_ok=True)
    # To apt nothing is installed, so it fetches every dependency.
    (state / "status").touch()
    (state / "sources.list").write_text(_sources())
    # The machine's hooks would act on the machine's own package state.
    hooks = ("APT::Update::Pre-Invoke", "APT::Update::Post-Invoke", "APT::Update::Post-Invoke-Success")
    settings = {
        "Dir::Etc::sourcelist": state / "sources.list",
        "Dir::Etc::sourceparts": os.devnull,
        "Dir::Etc::preferences": os.devnull,
        "Dir::Etc::preferencesparts": os.devnull,
        "APT::Default-Release": "",
        "Dir::State": state,
        "Dir::State::lists": state / "lists",
        "Dir::State::status": state / "status",
        "Dir::Cache": state,
        "Dir::Cache::archives": archives,
        "APT::Install-Recommends": "false",
        "Acquire::Languages": "none",
        "Acquire::Retries": "1",
    }
    (state / "apt.conf").write_text(
        "".join(f"#clear {hook};\n" for hook in hooks)
        + "".join(f'{key} "{value}";\n' for key, value in settings.items())
    )
    apt = ["apt-get", "--config-file", str(state / "apt.conf"), "--quiet", "--yes"]
    with spinner("Reading Debian's package lists"):
        try:
            run([*apt, "update", "--error-on=any"], f"read the package lists of {SUITE}", timeout=600)
        except LabError:
            # One broken source need not matter.
            if not any((state / "lists").glob(f"*_{SUITE}_main_*Packages*")):
                raise

    download = [*apt, "install", "--download-only", *packages]
    purpose = f"fetch {', '.join(packages)} with apt-get"
    uris = run([*download, "--print-uris"], purpose).splitlines()
    total = sum(int(line.split()[2]) for line in uris if line.startswith("'"))
    with download_bar(f"Fetching {packages[0]}", total) as show, ThreadPoolExecutor(1) as thread:
        fetching = thread.submit(run, download, purpose, timeout=1500)
        while wait([fetching], timeout=0.1).not_done:
            with suppress(FileNotFoundError):  # apt moves each file when it is whole
                show(sum(archive.stat().st_size for archive in archives.rglob("*.deb")))
        fetching.result()


def _unpack(archive: Path, tree: Path) -> None:
    script = (
        'dpkg-deb --fsys-tarfile "$1" | tar -x -C "$2" --keep-directory-symlink --no-same-owner '
        "--no-same-permissions --exclude=./usr/share/doc --exclude=./usr/share/man "
        "--exclude=./usr/share/locale"
    )
    run(["bash", "-o", "pipefail", "-c", script, "unpack", archive, tree], f"unpack {archive.name}")
