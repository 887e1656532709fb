"""This module gets credentials from a kubeconfig's plugin, as kubectl does."""

import asyncio
import base64
import contextlib
import os
import ssl
import sys
import tempfile
from asyncio.subprocess import DEVNULL, PIPE
from collections.abc import AsyncGenerator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import httpx2 as httpx
import msgspec

from underway.core.kube.interface import Unauthorized

_LOGIN_S = 300
"""A person may have to log in with a browser."""
_FOR_PLUGINS = "client.authentication.k8s.io/exec"
_TOLD = "server", "tls-server-name", "insecure-skip-tls-verify", "certificate-authority-data", "proxy-url"


class _Variable(msgspec.Struct):
    name: str
    value: str = ""


class Plugin(msgspec.Struct, rename="camel"):
    api_version: str
    command: str
    args: list[str] | None = None
    env: list[_Variable] | None = None
    install_hint: str | None = None
    interactive_mode: str | None = None
    provide_cluster_info: bool = False


class _Credential(msgspec.Struct, rename="camel"):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: datetime | None = None


class _Answer(msgspec.Struct):
    status: _Credential


class PluginAuth(httpx.Auth):
    """The plugin runs again when its credential has expired, or the API server has refused that."""

    def __init__(self, plugin: Plugin, cluster: dict[str, Any], tls: ssl.SSLContext) -> None:
        self._plugin = plugin
        self._cluster = cluster
        self._tls = tls
        self._credential = _Credential()
        self._running: asyncio.Task[None] | None = None

    @property
    def has_certificate(self) -> bool:
        return bool(self._credential.client_certificate_data)

    async def log_in(self) -> None:
        """Run the plugin once for all callers. A call that gives up does not cut a person's login short."""
        if self._running is None or self._running.done():
            self._running = asyncio.create_task(self._renew())
        await asyncio.shield(self._running)

    async def async_auth_flow(self, request: httpx.Request) -> AsyncGenerator[httpx.Request, httpx.Response]:
        expires = self._credential.expiration_timestamp
        if expires and expires.astimezone(UTC) <= datetime.now(UTC):
            await self.log_in()
        used = self._credential
        if (yield self._signed(request)).status_code == 401:
            if used is self._credential:
                await self.log_in()
            yield self._signed(request)

    def _signed(self, request: httpx.Request) -> httpx.Request:
        if self._credential.token:
            request.headers["Authorization"] = f"Bearer {self._credential.token}"
        return request

    async def _renew(self) -> None:
        try:
            credential = msgspec.json.decode(await self._run(), type=_Answer).status
            if credential.client_certificate_data:
                with tempfile.NamedTemporaryFile("w") as file:
                    print(
                        credential.client_certificate_data,
                        credential.client_key_data,
                        sep="\n",
                        file=file,
                        flush=True,
                    )
                    self._tls.load_cert_chain(file.name)
            elif not credential.token.isprintable() or not credential.token:
                raise self._failure("gave neither a token nor a certificate")
        except (msgspec.DecodeError, ssl.SSLError):
            # The error's own text may quote the credential.
            raise self._failure("gave no usable ExecCredential") from None
        self._credential = credential

    async def _run(self) -> bytes:
        plugin = self._plugin
        interactive = plugin.interactive_mode != "Never" and sys.stdin is not None and sys.stdin.isatty()
        if plugin.interactive_mode == "Always" and not interactive:
            raise self._failure("needs a terminal")
        environment = os.environ | {each.name: each.value for each in plugin.env or ()}
        try:
            environment["KUBERNETES_EXEC_INFO"] = self._request(interactive)
            # Its errors and prompts go straight to the person.
            process = await asyncio.create_subprocess_exec(
                plugin.command,
                *plugin.args or (),
                stdin=None if interactive else DEVNULL,
                stdout=PIPE,
                env=environment,
            )
        except OSError as error:
            hint = " ".join((plugin.install_hint or "").split())
            raise self._failure(f"cannot be run: {error.strerror}{hint and '. '}{hint}") from None
        try:
            output, _ = await asyncio.wait_for(process.communicate(), _LOGIN_S)
        except TimeoutError:
            raise self._failure(f"has not answered in {_LOGIN_S} s") from None
        finally:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
        if process.returncode:
            raise self._failure(f"has failed with exit code {process.returncode}")
        return output

    def _request(self, interactive: bool) -> str:
        spec: dict[str, Any] = {"interactive": interactive}
        if self._plugin.provide_cluster_info:
            spec["cluster"] = told = {key: self._cluster[key] for key in _TOLD if key in self._cluster}
            if file := self._cluster.get("certificate-authority"):
                told["certificate-authority-data"] = base64.b64encode(Path(file).read_bytes()).decode()
            for each in self._cluster.get("extensions") or ():
                if each.get("name") == _FOR_PLUGINS:
                    told["config"] = each.get("extension")
        request = {"apiVersion": self._plugin.api_version, "kind": "ExecCredential", "spec": spec}
        return msgspec.json.encode(request).decode()

    def _failure(self, what: str) -> Unauthorized:
        return Unauthorized(
            f"cannot get credentials for the cluster: the plugin {self._plugin.command} {what}"
        )
