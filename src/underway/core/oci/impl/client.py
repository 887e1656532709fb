"""This module calls one repository of a registry: it logs in, follows redirects and checks what arrives."""

import contextlib
import hashlib
import re
import ssl
from collections.abc import AsyncIterator, Mapping
from ipaddress import ip_address, ip_network
from pathlib import Path
from urllib.request import getproxies, proxy_bypass

import aiohttp
import msgspec
from yarl import URL

from underway.core import Refused, Unavailable
from underway.core.oci.impl.credentials import Login
from underway.core.oci.impl.reference import DIGEST, DOCKER_HUB, Reference

_DOCUMENT_BYTES = 4 * 2**20
_CHUNK_BYTES = 2**16
_REDIRECTS = 5
_TIMEOUT = aiohttp.ClientTimeout(total=3600, sock_connect=10, sock_read=30)
_MANIFEST_TYPES = (
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.docker.distribution.manifest.v2+json",
)
_PARAMETER = re.compile(r'(\w+)=(?:"([^"]*)"|([^\s,]+))')


class _Grant(msgspec.Struct):
    token: str = ""
    access_token: str = ""


class Registry:
    def __init__(
        self, session: aiohttp.ClientSession, reference: Reference, login: Login | None, plain_http: bool
    ) -> None:
        self.reference = reference
        self._session = session
        self._login = login
        self._schemes = ("http", "https") if plain_http else ("https",)
        host = f"registry-1.{DOCKER_HUB}" if reference.host == DOCKER_HUB else reference.host
        self._root = URL(f"{self._schemes[0]}://{host}/v2/{reference.repository}")
        self._authorization: str | None = None

    async def manifest(self, wanted: str) -> bytes:
        async with await self._get(f"manifests/{wanted}", {"Accept": ", ".join(_MANIFEST_TYPES)}) as response:
            content = await self._document(response)
        digest = wanted if DIGEST.fullmatch(wanted) else response.headers.get("Docker-Content-Digest", "")
        if DIGEST.fullmatch(digest):
            self._require(digest, hashlib.new(digest.partition(":")[0], content).hexdigest())
        return content

    async def save_blob(self, digest: str, size: int, target: Path) -> None:
        checksum = hashlib.new(digest.partition(":")[0])
        async with await self._get(f"blobs/{digest}", {}) as response:
            with target.open("wb") as file:
                async for chunk in response.content.iter_chunked(_CHUNK_BYTES):
                    if file.tell() + len(chunk) > size:
                        raise Refused(f"{self.reference.text}: {digest} is longer than its manifest says")
                    checksum.update(chunk)
                    file.write(chunk)
        self._require(digest, checksum.hexdigest())

    def _require(self, digest: str, found: str) -> None:
        if digest.partition(":")[2] != found:
            raise Refused(f"{self.reference.text}: what the registry sent for {digest} has another digest")

    async def _get(self, path: str, headers: Mapping[str, str]) -> aiohttp.ClientResponse:
        response = await self._follow(self._root / path, headers, self._authorization)
        # Only the registry itself may say where our login goes. A token may also have run out.
        if response.status == 401 and _same_origin(response.url, self._root):
            response.release()
            self._authorization = await self._log_in(response.headers.getall("WWW-Authenticate", []))
            response = await self._follow(self._root / path, headers, self._authorization)
        return self._successful(response, path)

    async def _follow(
        self, first: URL, headers: Mapping[str, str], authorization: str | None
    ) -> aiohttp.ClientResponse:
        url = first
        for _ in range(_REDIRECTS + 1):
            if url.scheme not in self._schemes:
                raise Refused(f"{self.reference.text}: the registry sends us to {url.host} without TLS")
            secret = {"Authorization": authorization} if authorization and _same_origin(url, first) else {}
            # aiohttp's own reading of the environment would also send the logins in ~/.netrc.
            proxy = _proxy_for(url)
            response = await self._session.get(
                url.with_user(None), headers={**headers, **secret}, allow_redirects=False, proxy=proxy
            )
            if response.status not in (301, 302, 303, 307, 308) or "Location" not in response.headers:
                return response
            response.release()
            # Keep the URL as it came, since a store's signature covers the very spelling.
            url = url.join(URL(response.headers["Location"], encoded=True))
        raise Refused(f"{self.reference.text}: the registry redirects more than {_REDIRECTS} times")

    async def _log_in(self, challenges: list[str]) -> str | None:
        basic = self._login.header if self._login else None
        bearer = next((each for each in challenges if each.lower().startswith("bearer ")), "")
        asked = {name.lower(): quoted or bare for name, quoted, bare in _PARAMETER.findall(bearer)}
        if "realm" not in asked:
            return basic
        query = {"scope": f"repository:{self.reference.repository}:pull"}
        query |= {"service": asked["service"]} if "service" in asked else {}
        response = await self._follow(URL(asked["realm"]).update_query(query), {}, basic)
        async with self._successful(response, "token"):
            content = await self._document(response)
        with contextlib.suppress(msgspec.DecodeError):
            grant = msgspec.json.decode(content, type=_Grant)
            if (token := grant.token or grant.access_token) and token.isprintable():
                return f"Bearer {token}"
        raise Unavailable(f"{self.reference.text}: the registry's token service gave no token")

    def _successful(self, response: aiohttp.ClientResponse, what: str) -> aiohttp.ClientResponse:
        if (code := response.status) == 200:
            return response
        response.release()
        said = f"{self.reference.text}: {response.url.host} answered {code} for {what}"
        if code in (401, 403):
            advice = "does the pull Secret allow it?" if self._login else "does it need a pull Secret?"
            raise Refused(f"{said}; {advice}")
        if code == 404:
            raise Refused(f"{said}; there is no such image")
        raise Unavailable(said) if code in (408, 429) or code >= 500 else Refused(said)

    async def _document(self, response: aiohttp.ClientResponse) -> bytes:
        content = bytearray()
        async for chunk in response.content.iter_chunked(_CHUNK_BYTES):
            content += chunk
            if len(content) > _DOCUMENT_BYTES:
                raise Refused(f"{self.reference.text}: a document of the registry's is over 4 MiB")
        return bytes(content)


def _same_origin(one: URL, other: URL) -> bool:
    return (one.scheme, one.host, one.port) == (other.scheme, other.host, other.port)


@contextlib.asynccontextmanager
async def connected(
    reference: Reference, login: Login | None, plain_http: bool, trust: ssl.SSLContext | None
) -> AsyncIterator[Registry]:
    try:
        async with aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=trust or True),
            timeout=_TIMEOUT,
            headers={"Accept-Encoding": "identity"},
            auto_decompress=False,
            cookie_jar=aiohttp.DummyCookieJar(),
        ) as session:
            yield Registry(session, reference, login, plain_http)
    except aiohttp.ClientConnectorCertificateError as error:
        cause = getattr(error.certificate_error, "verify_message", error)
        raise Refused(f"{reference.text}: the certificate of {error.host} is not trusted: {cause}") from error
    except aiohttp.ClientHttpProxyError as error:
        raise Unavailable(f"{reference.text}: the proxy refuses to connect ({error.status})") from error
    except aiohttp.ClientSSLError as error:
        raise Refused(f"{reference.text}: {error}; does the registry speak only plain HTTP?") from error
    except aiohttp.ClientConnectorError as error:
        cause = error.strerror or type(error.os_error).__name__
        raise Unavailable(f"{reference.text}: cannot connect to {error.host}: {cause}") from error
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        # Leave out the error's text, which may hold a signed address.
        raise Unavailable(f"{reference.text}: no good answer came ({type(error).__name__})") from error


def _proxy_for(url: URL) -> str | None:
    """Obey the proxy variables. The standard library does not know the networks that NO_PROXY may have."""
    proxies = getproxies()
    for entry in proxies.get("no", "").split(","):
        with contextlib.suppress(ValueError):
            if ip_address(url.host or "") in ip_network(entry.strip(), strict=False):
                return None
    return None if proxy_bypass(f"{url.host}:{url.port}") else proxies.get(url.scheme)
