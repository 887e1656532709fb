"""A small registry, and the images to put into it."""

import base64
import contextlib
import gzip
import hashlib
import io
import json
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

USERNAME, PASSWORD = "reader", "sesame:open"
BASIC = f"Basic {base64.b64encode(f'{USERNAME}:{PASSWORD}'.encode()).decode()}"


def digest_of(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def layer(entries, packed=True):
    """By path: bytes for a file, None for a folder, or (tarfile's type, target) for a link."""
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for path, content in entries.items():
            member = tarfile.TarInfo(path)
            if isinstance(content, bytes):
                member.size = len(content)
            else:
                member.type, member.linkname = content or (tarfile.DIRTYPE, "")
            tar.addfile(member, io.BytesIO(content) if member.size else None)
    return gzip.compress(archive.getvalue(), 1, mtime=0) if packed else archive.getvalue()


class Registry:
    def __init__(self, address):
        self.address = address
        self.stored = {}
        self.canned = {}
        """By the path's last step: the status and the headers to answer with."""
        self.login = None
        """Or basic, or bearer."""
        self.token_uses = 100
        self.blobs_at = None
        self.requests = []
        self._tokens = {}

    def put(self, content, tag=None, **fields):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.stored[digest_of(content)] = self.stored[tag] = content
        return {"digest": digest_of(content), "size": len(content), **fields}

    def push(self, *layers, tag="1", **fields):
        descriptors = [each if isinstance(each, dict) else self.put(each) for each in layers]
        return self.put({"schemaVersion": 2, "layers": descriptors}, tag, **fields)

    def image(self, suffix=":1"):
        return f"{self.address}/data/tax{suffix}"

    def docker_config(self, key=None, password=PASSWORD):
        return json.dumps({"auths": {key or self.address: {"username": USERNAME, "password": password}}})

    def answer(self, target, authorization):
        url = urlsplit(target)
        wanted = url.path.rpartition("/")[2]
        self.requests.append((target, authorization))
        if wanted in self.canned:
            return *self.canned[wanted], b""
        if wanted == "token":
            asked = {"scope": ["repository:data/tax:pull"], "service": ["test"]}
            if authorization != BASIC or parse_qs(url.query) != asked:
                return 401, {}, b""
            token = f"t{len(self._tokens)}"
            self._tokens[f"Bearer {token}"] = self.token_uses
            return 200, {}, json.dumps({"token": token}).encode()
        if self.login == "basic" and authorization != BASIC:
            return 401, {"WWW-Authenticate": 'Basic realm="test"'}, b""
        if self.login == "bearer":
            if not self._tokens.get(authorization):
                challenge = f'Bearer realm="http://{self.address}/token",service="test"'
                return 401, {"WWW-Authenticate": challenge}, b""
            self._tokens[authorization] -= 1
        if self.blobs_at and "/blobs/" in url.path:
            return 307, {"Location": f"http://{self.blobs_at}/store/{wanted}?signature=a%2Fb"}, b""
        return (200, {}, self.stored[wanted]) if wanted in self.stored else (404, {}, b"")


@contextlib.contextmanager
def serving(host="127.0.0.1", tls=None):
    class Handler(BaseHTTPRequestHandler):
        timeout = 0.5

        def do_GET(self):
            status, headers, body = registry.answer(self.path, self.headers["Authorization"])
            self.connection.settimeout(30)
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(body)}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer((host, 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        registry = Registry(f"{host}:{server.server_port}")
        thread = threading.Thread(target=server.serve_forever, args=(0.005,))
        thread.start()
        try:
            yield registry
        finally:
            server.shutdown()
            thread.join()
