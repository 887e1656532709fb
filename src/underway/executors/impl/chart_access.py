"""This module builds the files that let Helm into a private repository.

With them, no login is among Helm's arguments.
"""

import base64
from collections.abc import Mapping

import msgspec

from underway.core import Refused
from underway.core.kube import Secret
from underway.releases.controllers.helm_charts import HelmChartSpec

# helm.sh knows these names too.
AUTHORITY = "ca.crt"
REPOSITORIES = "repositories.json"
_REGISTRIES = "registries.json"


def access_files(spec: HelmChartSpec, secrets: Mapping[str, Secret | None]) -> dict[str, bytes]:
    if spec.chart_content:
        return {}
    files = {AUTHORITY: spec.repo_ca.encode()} if spec.repo_ca else {}
    if name := spec.auth_secret.name:
        user, password = (_held(secrets, "authSecret", name, key) for key in ("username", "password"))
        files |= _login_file(spec, user, password)
    if name := spec.docker_registry_secret.name:
        files[_REGISTRIES] = _held(secrets, "dockerRegistrySecret", name, ".dockerconfigjson")
    return files


def _login_file(spec: HelmChartSpec, user: bytes, password: bytes) -> dict[str, bytes]:
    if spec.chart.startswith("oci://"):
        login = {"auth": base64.b64encode(user + b":" + password).decode()}
        return {_REGISTRIES: msgspec.json.encode({"auths": {spec.chart.split("/")[2]: login}})}
    if not spec.repo:
        raise Refused("spec.authSecret needs spec.repo, or a chart at oci://")
    repository = {
        "name": "source",
        "url": spec.repo,
        "username": user.decode(errors="replace"),
        "password": password.decode(errors="replace"),
        "caFile": f"/input/{AUTHORITY}" if spec.repo_ca else "",
    }
    return {REPOSITORIES: msgspec.json.encode({"repositories": [repository]})}


def _held(secrets: Mapping[str, Secret | None], field: str, name: str, key: str) -> bytes:
    secret = secrets.get(name)
    if not secret or key not in secret.data:
        raise Refused(f"spec.{field}: Secret {name} {f'has no key {key}' if secret else 'does not exist'}")
    return secret.data[key]
