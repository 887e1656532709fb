"""This module reads the user's template, and follows it as it changes."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path

from underway.core import NotText, Refused, Unavailable, text_of
from underway.core.kube import CONFIG_MAP, Kube
from underway.ingress.impl.haproxy import HAProxy
from underway.ingress.templates import Template

_REREAD_S = 2.0

Reader = Callable[[], Awaitable[Template | None]]


async def from_config_map(kube: Kube, name: str, key: str) -> Template:
    """Read the template from the API server, since the kubelet refreshes a mount only about once a minute."""
    if (found := await kube.get(CONFIG_MAP, name)) is None:
        raise Refused(f"there is no ConfigMap {name}")
    if (content := found.files().get(key)) is None:
        raise Refused(f"ConfigMap {name} has no key {key}, only: {', '.join(found.files()) or 'none'}")
    return _decoded(f"{name}/{key}", content)


def from_file(file: Path) -> Template:
    try:
        return _decoded(str(file), file.read_bytes())
    except OSError as error:
        raise Refused(f"{file}: {error.strerror}") from None


def _decoded(name: str, content: bytes) -> Template:
    try:
        return Template(name, text_of(content))
    except NotText as error:
        raise Refused(f"{name}: {error}") from None


class TemplateSource:
    """Our own template never replaces a missing one, which may have held the rules that keep people out."""

    def __init__(self, read: Reader, proxy: HAProxy) -> None:
        self.trouble: str | None = None
        self.found = asyncio.Event()
        self._read = read
        self._proxy = proxy
        self._given: Template | None = None
        self._reading = asyncio.Lock()

    async def reread(self) -> None:
        async with self._reading:
            try:
                template = await self._read()
            except Refused as error:
                self.trouble = f"cannot read the template: {error}"
                if not self.found.is_set() and (saved := self._proxy.last_good_template):
                    self._give(saved)
            except Unavailable:
                return
            else:
                self.trouble = None
                self._give(template)

    async def run(self) -> None:
        while True:
            await self.reread()
            await asyncio.sleep(_REREAD_S)

    def _give(self, template: Template | None) -> None:
        if template != self._given:
            self._proxy.use_template(template)
        self._given = template
        self.found.set()
