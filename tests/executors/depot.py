"""Runs in a pod, and serves one chart both as a repository and as a registry. Takes version and archive."""

import base64
import hashlib
import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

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


class Depot(BaseHTTPRequestHandler):
    def do_GET(self):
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
    with HTTPServer(("", 8000), Depot) as server:
        print("serving", flush=True)
        server.serve_forever()
