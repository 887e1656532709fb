"""This module makes a cluster's certificate authority, the certificates that it signs, and the kubeconfig."""

import base64
import json
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import serialization

from underway.core.pki import AUTHORITY_RIGHTS, Signer, encode_key, new_key, private_key
from underway.lab.impl.layout import API_PORT, API_SERVICE_ADDRESS, DNS_DOMAIN, Cluster

_API_NAMES = ("kubernetes", "kubernetes.default", "kubernetes.default.svc")
_LIFETIME = timedelta(days=365)


class _Authority:
    """This is a new certificate authority. Its files, and those that it issues, go in the folder `pki`."""

    def __init__(self, pki: Path, subject: str) -> None:
        pki.mkdir(parents=True)
        self._pki = pki
        self._signer = Signer(_new_key(pki / "ca.key"), subject)
        (pki / "ca.crt").write_text(self._signer.sign_itself(datetime.now(UTC), _LIFETIME, *AUTHORITY_RIGHTS))

    def issue(self, name: str, subject: str, *extensions: x509.ExtensionType) -> None:
        key = private_key(_new_key(self._pki / f"{name}.key")).public_key()
        bearer = x509.Name.from_rfc4514_string(subject)
        certificate = self._signer.sign(key, bearer, datetime.now(UTC), _LIFETIME, *extensions)
        (self._pki / f"{name}.crt").write_text(certificate)


def write_credentials(cluster: Cluster) -> None:
    authority = _Authority(cluster.pki, "CN=underway-lab")
    _new_key(cluster.pki / "service-accounts.key")
    api_names = x509.SubjectAlternativeName(
        [
            *(x509.IPAddress(ip_address(address)) for address in (cluster.gateway, API_SERVICE_ADDRESS)),
            *(x509.DNSName(name) for name in (*_API_NAMES, f"kubernetes.default.svc.{DNS_DOMAIN}")),
        ]
    )
    authority.issue("api", "CN=kube-apiserver", api_names)
    authority.issue("admin", "CN=admin,O=system:masters")


def write_server_credentials(pki: Path, address: str) -> None:
    """Write a certificate for a server outside the clusters, signed by an authority of its own."""
    names = x509.SubjectAlternativeName([x509.IPAddress(ip_address(address))])
    _Authority(pki, "CN=underway-lab-depot").issue("server", f"CN={address}", names)


def write_kubeconfig(cluster: Cluster, others: Sequence[Cluster]) -> None:
    """Write the cluster's kubeconfig. It has a context for each cluster, and its own is the current one."""
    entries = [_entries(each) for each in (cluster, *others)]
    sections = {section: [each[section] for each in entries] for section in entries[0]}
    content = {"apiVersion": "v1", "kind": "Config", **sections, "current-context": cluster.name}
    _write_private(cluster.kubeconfig, json.dumps(content, indent=2).encode())


def _new_key(path: Path) -> str:
    # The API server reads the service accounts' key in no other form.
    key = encode_key(private_key(new_key()), serialization.PrivateFormat.TraditionalOpenSSL)
    _write_private(path, key.encode())
    return key


def _write_private(path: Path, content: bytes) -> None:
    path.touch(mode=0o600)
    path.write_bytes(content)


def _entries(cluster: Cluster) -> dict[str, object]:
    def embedded(name: str) -> str:
        return base64.b64encode((cluster.pki / name).read_bytes()).decode()

    server = {
        "server": f"https://{cluster.gateway}:{API_PORT}",
        "certificate-authority-data": embedded("ca.crt"),
    }
    user = {"client-certificate-data": embedded("admin.crt"), "client-key-data": embedded("admin.key")}
    name = cluster.name
    return {
        "clusters": {"name": name, "cluster": server},
        "users": {"name": name, "user": user},
        "contexts": {"name": name, "context": {"cluster": name, "user": name}},
    }
