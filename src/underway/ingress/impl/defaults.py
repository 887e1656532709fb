"""This module copies the default certificate and destination CA from their mounts to files for HAProxy.

It checks them first, so HAProxy is sure to load the copies.
"""

import asyncio
from collections.abc import Callable
from datetime import datetime, timedelta
from pathlib import Path

from underway.core import Refused
from underway.core.pki import Signer, checked_authorities, checked_identity, new_key
from underway.ingress.report import NAME
from underway.ingress.templates import write_files

_REREAD_S = 2.0


class Defaults:
    """Each default keeps its last good content while its mount is unusable.

    The default certificate starts as a self-signed one.
    """

    def __init__(self, mounts: Path, memory: Path, now: datetime) -> None:
        """Raise Refused if the destination CA is mounted but has never been usable."""
        certificate, authority = memory / "default.pem", memory / "destination-ca.pem"
        self.certificate, self.destination_ca = str(certificate), ""
        self._copies: list[_Copy] = []
        if not certificate.exists():
            write_files({certificate.name: _self_signed(now)}, memory)
        if (mount := mounts / "default-certificate").is_dir():
            sources = [mount / "tls.crt", mount / "tls.key"]
            self._copies.append(_Copy("default certificate", sources, _joined, certificate))
        if (mount := mounts / "destination-ca").is_dir():
            self._copies.append(_Copy("destination CA", [mount / "ca.crt"], checked_authorities, authority))
            self.destination_ca = str(authority)
        self.reread()
        if self.destination_ca and not authority.exists():
            raise Refused(self.troubles[-1])

    @property
    def troubles(self) -> list[str]:
        return [each.trouble for each in self._copies if each.trouble]

    def reread(self) -> None:
        for each in self._copies:
            each.reread()

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_REREAD_S)
            self.reread()


class _Copy:
    def __init__(self, what: str, sources: list[Path], make: Callable[..., str], file: Path) -> None:
        self.trouble: str | None = None
        self._what = what
        self._sources = sources
        self._make = make
        self._file = file
        self._seen: list[bytes] | None = None

    def reread(self) -> None:
        try:
            contents = [each.read_bytes() for each in self._sources]
            if contents != self._seen:
                self._seen = contents
                write_files({self._file.name: self._make(*contents)}, self._file.parent)
                self.trouble = None
        except (OSError, Refused) as error:
            self._seen, self.trouble = None, f"cannot use the {self._what}: {error}"
        except ValueError as error:
            self.trouble = f"cannot use the {self._what}: {error}"


def _joined(certificate: bytes, key: bytes) -> str:
    if not certificate:
        raise ValueError("tls.crt is empty")
    return "".join(checked_identity(certificate, key, b""))


def _self_signed(now: datetime) -> str:
    key = new_key()
    return Signer(key, f"CN={NAME}").sign_itself(now, timedelta(days=3650)) + key
