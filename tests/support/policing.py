"""A namespace as a strict platform team keeps it."""

import base64
import contextlib
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.waiting import until

UID = 1000680000
TOLERATION = {"key": "dedicated", "value": "data", "effect": "NoSchedule"}
SIDECAR = {
    "name": "a-proxy",
    "image": "pause:1",
    "command": ["sh", "-c", "trap exit TERM; sleep inf & wait"],
    "resources": {"limits": {"cpu": "50m", "memory": "16Mi"}},
    "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
}


def _admit(pod):
    """Like OpenShift, it assigns the ids and refuses others. Like Linkerd, it puts its sidecar first."""
    own = pod["spec"].get("securityContext", {})
    contexts = [own, *(each.get("securityContext", {}) for each in pod["spec"]["containers"])]
    if other := {each.get(key, UID) for each in contexts for key in ("runAsUser", "fsGroup")} - {UID}:
        return {"allowed": False, "status": {"code": 403, "message": f"{other} is not the id {UID}"}}
    patch = [
        {"op": "add", "path": "/spec/securityContext", "value": own | {"runAsUser": UID, "fsGroup": UID}},
        {"op": "add", "path": "/spec/containers/0", "value": SIDECAR},
    ]
    return {
        "allowed": True,
        "patchType": "JSONPatch",
        "patch": base64.b64encode(json.dumps(patch).encode()).decode(),
    }


class _Webhook(BaseHTTPRequestHandler):
    timeout = 5

    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        body = json.dumps(review | {"response": _admit(request["object"]) | {"uid": request["uid"]}}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def limit_by_quota(site):
    site.kubectl("create", "quota", "limits", "--hard=limits.cpu=40,limits.memory=20Gi")
    until(lambda: site.get("quota", "limits")["status"].get("used"), "the quota to be in force")


@contextlib.contextmanager
def policed(site):
    """Every site has the restricted level already. The sidecar heeds no opt-out."""
    cluster = site.lab.layout[0]
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(cluster.pki / "api.crt", cluster.pki / "api.key")
    with ThreadingHTTPServer((cluster.gateway, 0), _Webhook) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            limit_by_quota(site)
            _register(
                site, f"https://{cluster.gateway}:{server.server_port}", (cluster.pki / "ca.crt").read_bytes()
            )
            site.kubectl("taint", "nodes", "--all", "dedicated=data:NoSchedule")
            yield
        finally:
            site.kubectl("taint", "nodes", "--all", "dedicated-", check=False)
            site.kubectl("delete", "mutatingwebhookconfiguration", site.namespace, "--ignore-not-found")
            server.shutdown()


def _register(site, url, authority):
    webhook = {
        "name": "pods.policy.test",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"url": url, "caBundle": base64.b64encode(authority).decode()},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": site.namespace}},
        "rules": [
            {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}
        ],
    }
    about = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration"}
    manifest = about | {"metadata": {"name": site.namespace}, "webhooks": [webhook]}
    site.kubectl("create", "-f", "-", stdin=json.dumps(manifest))
    trial = (
        "run",
        "trial",
        "--image=pause:1",
        "--dry-run=server",
        '--overrides={"spec":{"securityContext":{"fsGroup":1}}}',
    )
    until(lambda: "is not the id" in site.kubectl(*trial, check=False).stderr, "the webhook to be in force")
