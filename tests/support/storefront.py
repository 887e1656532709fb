"""An application's namespace with two small pods behind Routes, and clients of the ingress."""

import contextlib
import http.client
import json
import secrets
import socket
import ssl
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from prometheus_client.parser import text_string_to_metric_families

from tests.support.waiting import until
from underway import __version__
from underway.core.web import TOKEN_HEADER
from underway.ingress import ROUTES_PATH

PORTS = range(9000, 9020)
TLS_PORT = 9443
PODS = "stable", "canary"

# Each port can stand for an endpoint, since pods are costly on a small machine.
_APPLICATION = f"""
import asyncio, contextlib, ssl, sys

async def answer(reader, writer):
    body = f"{{sys.argv[1]}}:{{writer.get_extra_info('sockname')[1]}}".encode()
    with contextlib.closing(writer), contextlib.suppress(OSError, EOFError):
        while await reader.readuntil(b"\\r\\n\\r\\n"):
            writer.write(b"HTTP/1.1 200 OK\\r\\nContent-Length: %d\\r\\n\\r\\n%s" % (len(body), body))

async def main():
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain("/tls/tls.crt", "/tls/tls.key")
    servers = [await asyncio.start_server(answer, "0.0.0.0", port) for port in {PORTS}]
    servers.append(await asyncio.start_server(answer, "0.0.0.0", {TLS_PORT}, ssl=tls))
    await servers[0].serve_forever()

asyncio.run(main())
"""


class Pair(NamedTuple):
    certificate: str
    key: str


def self_signed(*hosts):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, secrets.token_hex(8))])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(hours=1))
        .not_valid_after(now + timedelta(days=1))
        .add_extension(x509.SubjectAlternativeName(list(map(x509.DNSName, hosts))), critical=False)
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .sign(key, hashes.SHA256())
    )
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    return Pair(certificate.public_bytes(pem).decode(), secret.decode())


def tls_secret(name, pair):
    data = {"tls.crt": pair.certificate, "tls.key": pair.key}
    return manifest("v1", "Secret", name, type="kubernetes.io/tls", stringData=data)


def manifest(api_version, kind, name, metadata=None, **body):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name} | (metadata or {})} | body


def apply(place, *manifests):
    """`place` is a site or a storefront."""
    items = {"apiVersion": "v1", "kind": "List", "items": manifests}
    place.kubectl("apply", "-f", "-", stdin=json.dumps(items))


def fetch(address, host, trusting=None):
    """The body of a 200 over a new connection, or else None. With `trusting` it is TLS, and verified."""
    try:
        with contextlib.ExitStack() as closing:
            port = address.https if trusting else address.http
            line = closing.enter_context(socket.create_connection((address.ip, port), timeout=10))
            if trusting:
                context = ssl.create_default_context(cadata=trusting.certificate)
                line = closing.enter_context(context.wrap_socket(line, server_hostname=host))
            line.sendall(f"GET / HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n".encode())
            response = closing.enter_context(http.client.HTTPResponse(line))
            response.begin()
            body = response.read().decode()
            return body if response.status == 200 else None
    except (OSError, http.client.HTTPException):
        return None


class Address(NamedTuple):
    ip: str
    http: int = 80
    https: int = 443


class Storefront:
    def __init__(self, site):
        """Its pods start meanwhile; `open` waits for them."""
        self.site, self.namespace = site, f"front-{secrets.token_hex(3)}"
        self.pods_pair = self_signed(f"*.{self.namespace}.test", *(f"{p}.{self.namespace}.svc" for p in PODS))
        self.ips = {}
        site.kubectl("create", "namespace", self.namespace)
        account = manifest("v1", "ServiceAccount", "app", automountServiceAccountToken=False)
        parts = (part for name in PODS for part in (_pod(name), _service(name)))
        apply(self, account, tls_secret("pods", self.pods_pair), *parts)

    def open(self):
        self.kubectl("wait", "--for=condition=Ready", "--timeout=120s", *(f"pod/{name}" for name in PODS))
        self.ips = {name: self.get("pod", name)["status"]["podIP"] for name in PODS}

    def discard(self):
        self.kubectl("delete", "pods", "--all", "--wait=false", check=False)
        self.kubectl("delete", "namespace", self.namespace, "--wait=false")

    def kubectl(self, *argv, **how):
        return self.site.run("kubectl", "-n", self.namespace, *argv, **how)

    def get(self, kind, name):
        return json.loads(self.kubectl("get", kind, name, "-o", "json").stdout)

    def host(self, name):
        return f"{name}.{self.namespace}.test"

    def route(self, name, weights=None, port="http", metadata=None, **spec):
        first, *others = (
            {"kind": "Service", "name": service, "weight": weight}
            for service, weight in (weights or {"stable": 100}).items()
        )
        spec = {
            "host": self.host(name),
            "to": first,
            "alternateBackends": others,
            "port": {"targetPort": port},
        } | spec
        return manifest("route.openshift.io/v1", "Route", name, metadata, spec=spec)

    def slice(self, name, service, pod, **ports):
        """One endpoint of a service, by hand. kube-proxy leaves it alone."""
        labels = {"kubernetes.io/service-name": service, "service.kubernetes.io/headless": ""}
        return manifest(
            "discovery.k8s.io/v1",
            "EndpointSlice",
            name,
            {"labels": labels},
            addressType="IPv4",
            endpoints=[{"addresses": [self.ips[pod]]}],
            ports=[{"name": port, "port": number} for port, number in ports.items()],
        )

    def until_said(self, name, status, reason=None):
        """The condition Admitted in the entry of this site's ingress."""

        def said():
            for entry in self.get("route", name).get("status", {}).get("ingress") or ():
                if entry["routerName"] == f"underway-{self.site.namespace}":
                    (found,) = entry["conditions"]
                    return found["status"] == status and reason in (None, found.get("reason")) and found
            return None

        return until(said, f"route {name} to say {status} {reason or ''}", every_s=0.3)

    def events(self, name):
        found = self.kubectl("get", "events", f"--field-selector=involvedObject.name={name}", "-o", "json")
        return [(each["reason"], each["message"]) for each in json.loads(found.stdout)["items"]]


class Ingress:
    """The replicas that a site has at this moment."""

    def __init__(self, site):
        pods = site.list("pods", "underway.dev/component=ingress")
        self.pods = {p["metadata"]["name"]: p for p in pods if "deletionTimestamp" not in p["metadata"]}
        self.replicas = [Address(pod["status"]["podIP"], 8000, 8443) for pod in self.pods.values()]
        self.service = Address(site.get("service", "underway-ingress")["spec"]["clusterIP"])

    def until_answer(self, host, wanted, trusting=None, timeout_s=60):
        """From every replica, and so through the Service too. `wanted` is how it starts, or None for none."""

        def fits(answer):
            return answer is None if wanted is None else (answer or "").startswith(wanted)

        def everywhere():
            return all(fits(fetch(each, host, trusting)) for each in (*self.replicas, self.service))

        until(everywhere, f"{host} to answer {wanted}", timeout_s)

    def answers(self, host, connections):
        return Counter(fetch(self.service, host) for _ in range(connections))

    def weights(self, host):
        """For each replica: the weight and the count of endpoints of each of the route's services."""
        for pod in self.pods.values():
            text = _get(pod["status"]["podIP"], ROUTES_PATH, {TOKEN_HEADER: pod["metadata"]["uid"]})
            services = (
                each for route in json.loads(text) if route["host"] == host for each in route["services"]
            )
            yield {each["service"]: (each["weight"], each["endpoints"]) for each in services}

    def metric(self, name):
        """For each replica, the sum of its samples."""
        return [_metric(each.ip, name) for each in self.replicas]


@contextlib.contextmanager
def load(address, host, keeping=True):
    """Counts answers all through the block, and None for each failure.

    One client connects for each request. Another keeps its connection: with `keeping` it must last, and
    otherwise until an answer says that it closes.
    """
    answers, stop, counting = Counter(), threading.Event(), threading.Lock()
    kept = http.client.HTTPConnection(address.ip, address.http, timeout=10)

    def ask_again():
        kept.request("GET", "/", headers={"Host": host})
        response = kept.getresponse()
        body = response.read().decode()
        return body if response.status == 200 and not (keeping and response.will_close) else None

    def repeat(ask):
        while not stop.wait(0.002):
            answer = ask()
            with counting:
                answers[answer] += 1

    with contextlib.closing(kept), ThreadPoolExecutor() as pool:
        clients = [pool.submit(repeat, ask) for ask in (lambda: fetch(address, host), ask_again)]
        try:
            yield answers
        finally:
            stop.set()
        for client in clients:
            client.result()


def _get(ip, path, headers):
    with contextlib.closing(http.client.HTTPConnection(ip, 8080, timeout=30)) as connection:
        connection.request("GET", path, headers=headers)
        return connection.getresponse().read().decode()


def _metric(ip, name):
    families = text_string_to_metric_families(_get(ip, "/metrics", {}))
    samples = [sample.value for family in families for sample in family.samples if sample.name == name]
    assert samples, f"there is no metric {name}"
    return sum(samples)


def _pod(name):
    container = {
        "name": "app",
        "image": f"underway:{__version__}",
        "command": ["python", "-c", _APPLICATION, name],
        "readinessProbe": {"tcpSocket": {"port": TLS_PORT}, "periodSeconds": 1, "failureThreshold": 30},
        "volumeMounts": [{"name": "tls", "mountPath": "/tls"}],
    }
    spec = {
        "serviceAccountName": "app",
        "containers": [container],
        "volumes": [{"name": "tls", "secret": {"secretName": "pods"}}],
        "terminationGracePeriodSeconds": 0,
    }
    return manifest("v1", "Pod", name, {"labels": {"app": name}}, spec=spec)


def _service(name):
    ports = [{"name": "http", "port": PORTS[0]}, {"name": "https", "port": TLS_PORT}]
    return manifest("v1", "Service", name, spec={"selector": {"app": name}, "ports": ports})
