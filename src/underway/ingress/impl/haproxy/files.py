"""This module manages the working directory. It checks a configuration aside, and puts one in place."""

import asyncio
import contextlib
import re
import shutil
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from underway.core import Refused
from underway.ingress.impl.haproxy import process
from underway.ingress.templates import Setting, write_files

MAIN = "conf/haproxy.config"

_LISTING = "conf/certificates.list"
_OF_ROUTES = ("router/certs", "router/cacerts", "router/allowlists")
_ERRORS = {
    503: ("Service Unavailable", "No application answers at this address just now."),
    404: ("Not Found", "There is no application at this address."),
}

Files = Mapping[str, str]


def listed_certificate(key: str) -> str:
    return f"router/certs/{key.replace(':', '_')}.pem"


def with_deletable_certificates(files: Files) -> Files:
    """Rename the certificate files of our own template, so that their names have no colon.

    `del ssl crt-list` would take the colon in a route's key for the start of a line number.
    """

    def renamed(text: str) -> str:
        return re.sub(r"router/certs/([^/\s]+)\.pem", lambda found: listed_certificate(found[1]), text)

    return {renamed(name): text for name, text in files.items()} | {_LISTING: renamed(files[_LISTING])}


class WorkingDir:
    """A WorkingDir holds HAProxy's files, and knows the program and the setting that they are for."""

    def __init__(self, program: Path, setting: Setting) -> None:
        self.path = Path(setting.working_dir)
        self.program = program
        self.setting = setting
        self._trial = self.path / ".trial"
        self._trying = asyncio.Lock()
        self._installed: dict[str, str] = {}

    def prepare(self) -> None:
        """Create what OpenShift's template expects, and delete the keys that an earlier run has left."""
        for name in ("conf", "run", *_OF_ROUTES):
            (self.path / name).mkdir(parents=True, exist_ok=True)
        for name in _OF_ROUTES:
            for file in (self.path / name).glob("*[:_]*"):
                if str(file) not in (self.setting.default_certificate, self.setting.default_destination_ca):
                    file.unlink()
        for status, (reason, text) in _ERRORS.items():
            page = self.path / f"conf/error-page-{status}.http"
            if not page.exists():
                head = f"HTTP/1.1 {status} {reason}\r\nContent-Type: text/plain\r\nCache-Control: no-store"
                page.write_text(f"{head}\r\nContent-Length: {len(text) + 1}\r\n\r\n{text}\n")

    def defaults(self) -> int:
        """Return a hash that changes with the default certificate or the default destination CA."""
        contents = []
        for path in filter(None, (self.setting.default_certificate, self.setting.default_destination_ca)):
            with contextlib.suppress(OSError):
                contents.append(Path(path).read_bytes())
        return hash(tuple(contents))

    async def check(self, files: Files) -> None:
        """Check the files, and raise Refused with what HAProxy says. No installed file is touched."""
        if MAIN not in files:
            raise Refused(f'it has no define "{MAIN}"')
        async with self._trying:
            try:
                await asyncio.to_thread(self._stage, files)
                await process.check(self.program, self._trial / MAIN, self.setting.env)
            except (Refused, OSError) as error:
                raise Refused(str(error).replace(f"{self._trial}/", "")) from None
            finally:
                await asyncio.to_thread(shutil.rmtree, self._trial, ignore_errors=True)

    async def install(self, files: Files) -> None:
        await asyncio.to_thread(self._install, files)

    def _stage(self, files: Files) -> None:
        """Copy the files to the trial folder.

        A path in them that names a rendered file or its folder is pointed at the copy. Any other path stays
        as it is.
        """
        folders = {str(each) for name in files for each in PurePosixPath(name).parents}
        ours = {*files, *folders, *_OF_ROUTES}
        named = re.compile(re.escape(str(self.path)) + r"""/+([^\s,()'"]+)""")

        def aside(found: re.Match[str]) -> str:
            return f"{self._trial}/{found[1]}" if found[1].rstrip("/") in ours else found[0]

        shutil.rmtree(self._trial, ignore_errors=True)
        for name in _OF_ROUTES:
            (self._trial / name).mkdir(parents=True)
        write_files({name: named.sub(aside, text) for name, text in files.items()}, self._trial)

    def _install(self, files: Files) -> None:
        changed = {name: text for name, text in files.items() if self._installed.get(name) != text}
        # Should the writing fail halfway, these count as unknown.
        self._installed |= dict.fromkeys(changed, "\0")
        write_files(changed, self.path)
        for name in self._installed.keys() - files.keys():
            (self.path / name).unlink(missing_ok=True)
        self._installed = dict(files)
