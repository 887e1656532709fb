"""This module gives a HelmChart the login and the certificate authority of a private repository."""

from typing import Any

from underway.core import Refused
from underway.core.kube import Secret
from underway.releases.controllers.helm_charts import HelmChartSpec


def access_secret(chart: str) -> str:
    """Return the name of the Secret that users make beside the HelmChart.

    There is one for each chart, so that no other repository sees it.
    """
    return f"underway-repository-{chart}"


def access_fields(present: HelmChartSpec, secret: Secret | None) -> dict[str, Any]:
    """Return the fields that the Secret adds to the HelmChart's spec. Fields that are set already stay."""
    if not secret:
        return {}
    login, docker = {"username", "password"} <= secret.data.keys(), ".dockerconfigjson" in secret.data
    authority = secret.data.get("ca.crt", b"").decode(errors="replace")
    if not (login or docker or authority):
        raise Refused(f"Secret {secret.name} needs username and password, .dockerconfigjson, or ca.crt")
    fields: dict[str, Any] = {"repoCA": authority} if authority and not present.repo_ca else {}
    if (login or docker) and not (present.auth_secret.name or present.docker_registry_secret.name):
        fields["authSecret" if login else "dockerRegistrySecret"] = {"name": secret.name}
    return fields
