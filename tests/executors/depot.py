"""Runs in a pod, and serves one chart both as a repository and as a registry. Takes version and archive.

Given a login too, it asks for that, and speaks TLS with a certificate that it prints.
"""

import base64
import hashlib
import ipaddress
import json
import socket
import ssl
import sys
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

MANIFEST = "application/vnd.oci.image.manifest.v1+json"


def digest(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def described(content, kind):
    return {"mediaType": f"application/vnd.cncf.helm.{kind}", "digest": digest(content), "size": len(content)}


def files(version, archive):
    about = {"apiVersion": "v2", "name": "tiny", "version": version}
    config = json.dumps(about).encode()
    layers = [described(archive, "chart.content.v1.tar+gzip")]
    manifest = json.dumps(
        {"schemaVersion": 2, "config": described(config, "config.v1+json"), "layers": layers}
    ).encode()
    index = {"apiVersion": "v1", "entries": {"tiny": [about | {"urls": ["tiny.tgz"]}]}}
    return {
        "/index.yaml": json.dumps(index).encode(),
        "/tiny.tgz": archive,
        "/v2/tiny/tags/list": json.dumps({"tags": [version]}).encode(),
        **{f"/v2/tiny/manifests/{name}": manifest for name in (version, digest(manifest))},
        **{f"/v2/tiny/blobs/{digest(blob)}": blob for blob in (config, archive)},
    }


def tls():
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name, day = x509.Name.from_rfc4514_string("CN=depot"), timedelta(days=1)
    own = x509.IPAddress(ipaddress.ip_address(socket.gethostbyname(socket.gethostname())))
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    signed = builder.add_extension(x509.SubjectAlternativeName([own]), False).sign(key, hashes.SHA256())
    file, pem = Path("/dev/shm/depot.pem"), serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    file.write_bytes(signed.public_bytes(pem) + private)
    print(signed.public_bytes(pem).decode())
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(file)
    return context


class Depot(BaseHTTPRequestHandler):
    def do_GET(self):
        if LOGIN and self.headers["Authorization"] != f"Basic {base64.b64encode(LOGIN.encode()).decode()}":
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="depot"')
            self.end_headers()
            return
        content = FILES.get(self.path, b"")
        self.send_response(200 if content else 404)
        self.send_header(
            "Content-Type", MANIFEST if "/manifests/" in self.path else "application/octet-stream"
        )
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Docker-Content-Digest", digest(content))
        self.end_headers()
        self.wfile.write(content if self.command == "GET" else b"")

    def do_HEAD(self):
        self.do_GET()


if __name__ == "__main__":
    FILES = files(sys.argv[1], base64.b64decode(sys.argv[2]))
    LOGIN = "".join(sys.argv[3:])
    with ThreadingHTTPServer(("", 8000), Depot) as server:
        if LOGIN:
            server.socket = tls().wrap_socket(server.socket, server_side=True)
        print("serving", flush=True)
        server.serve_forever()
