"""This module checks a HelmChart, and builds the Job that applies it and the files that the Job reads."""

import base64
import re
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import resources

import msgspec

from underway.api import Unparsed
from underway.core import Refused
from underway.core.kube import Manifest, Secret, literal, variables
from underway.executors.impl.jobs import (
    CHART_JOBS,
    INPUT_ANNOTATION,
    UNPRIVILEGED,
    JobPods,
    digest,
    program_container,
    short_name,
)
from underway.releases.controllers import EXECUTORS, HelmChartSpec, HelmChartStatus, read_chart_spec
from underway.releases.controllers import HELM_CHART as _TYPED_KIND

# helm.sh knows these names too.
_AUTHORITY = "ca.crt"
_REPOSITORIES = "repositories.json"
_REGISTRIES = "registries.json"

_ARCHIVE = "chart.tgz"
_RETRIES = 1000
# This is Helm's own limit for a hook.
_GRACE_S = 300
_POLICIES = "", "abort", "retry", "reinstall"
_RELEASE_NAME = re.compile(r"[a-z0-9]([-.a-z0-9]{0,51}[a-z0-9])?")


class HelmChart(Unparsed, frozen=True, kw_only=True):
    """This HelmChart's spec stays as it was written, so that a fault in it can go into the status."""

    status: HelmChartStatus = HelmChartStatus()

    def __repr__(self) -> str:
        return f"HelmChart({self.name})"


HELM_CHART = _TYPED_KIND.read_as(HelmChart)


@dataclass(frozen=True, repr=False)
class Order:
    """An order holds all that one run of Helm depends on."""

    chart: HelmChart
    spec: HelmChartSpec
    files: dict[str, bytes]
    input: str
    """This is a digest of those parts whose change calls for another run."""

    @property
    def secret_name(self) -> str:
        """Return a new name for each content, since a kubelet may still hold what an old name stood for."""
        return f"helm-input-{self.chart.name}-{digest(self.chart.metadata.uid, self.files)}"


def job_name(chart: str) -> str:
    return short_name(f"helm-install-{chart}")


def labels_of(chart: str) -> dict[str, str]:
    """Return the labels of a chart's Job, and of that Job's pods and Secret."""
    return CHART_JOBS | {"helmcharts.helm.cattle.io/chart": chart}


def checked(chart: HelmChart) -> HelmChartSpec:
    spec = read_chart_spec(chart.spec)
    if not _RELEASE_NAME.fullmatch(chart.name):
        raise Refused("metadata.name names the release, and so has at most 53 characters")
    if spec.failure_policy not in _POLICIES:
        raise Refused(f"spec.failurePolicy: {spec.failure_policy!r} is not abort, retry or reinstall")
    return spec


def order(chart: HelmChart, spec: HelmChartSpec, secrets: Mapping[str, Secret | None]) -> Order:
    """Gather the input of one run of Helm.

    Helm merges the values, weakest first. Only where there are none does it keep the release's own.
    """
    values = [spec.values_content.encode(), msgspec.json.encode(spec.values) if spec.values else b""]
    values = [each for each in values if each]
    watched = []
    for source in spec.values_secrets:
        if not source.ignore_updates:
            held = [_held(secrets, "valuesSecrets", source.name, key) for key in source.keys]
            values += held
            watched += held
        elif secret := secrets.get(source.name):
            values += (secret.data[key] for key in source.keys if key in secret.data)
    files = {f"values-{number:03}.yaml": content for number, content in enumerate(values)}
    files |= _access_files(spec, secrets)
    if spec.chart_content:
        try:
            files[_ARCHIVE] = base64.b64decode("".join(spec.chart_content.split()), validate=True)
        except ValueError:
            raise Refused("spec.chartContent is not base64") from None
    return Order(chart, spec, files, digest(chart.metadata.uid, chart.spec, watched))


def _access_files(spec: HelmChartSpec, secrets: Mapping[str, Secret | None]) -> dict[str, bytes]:
    """Build the files that let Helm into a private repository, so that no login is among its arguments."""
    if spec.chart_content:
        return {}
    files = {_AUTHORITY: spec.repo_ca.encode()} if spec.repo_ca else {}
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
        "caFile": f"/input/{_AUTHORITY}" if spec.repo_ca else "",
    }
    return {_REPOSITORIES: msgspec.json.encode({"repositories": [repository]})}


def _held(secrets: Mapping[str, Secret | None], field: str, name: str, key: str) -> bytes:
    secret = secrets.get(name)
    if not secret or key not in secret.data:
        raise Refused(f"spec.{field}: Secret {name} {f'has no key {key}' if secret else 'does not exist'}")
    return secret.data[key]


def input_secret(order: Order) -> Manifest:
    return {"metadata": _metadata(order, order.secret_name), "immutable": True, "data": order.files}


def chart_job(order: Order, job_pods: JobPods) -> Manifest:
    chart, spec = order.chart, order.spec
    namespace = spec.target_namespace or chart.metadata.namespace
    scratch = {"name": "scratch", "mountPath": "/tmp"}
    environment = {
        "NAME": chart.name,
        "VERSION": spec.version,
        "CHART": f"/input/{_ARCHIVE}" if spec.chart_content else spec.chart,
        "TARGET_NAMESPACE": namespace,
        "FAILURE_POLICY": spec.failure_policy,
        "HOME": "/tmp",
    }
    script = resources.files(__package__).joinpath("helm.sh").read_text()
    helm = {
        "name": "helm",
        "image": job_pods.helm,
        "command": [literal(word) for word in ("sh", "-c", script, "helm", *_flags(order))],
        "workingDir": "/input",
        "env": variables(environment),
        "securityContext": UNPRIVILEGED,
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "volumeMounts": [scratch, {"name": "input", "mountPath": "/input", "readOnly": True}],
    }
    repair = program_container("interrupted", job_pods, "interrupted", namespace, chart.name, "/tmp/again")
    pod = {
        "serviceAccountName": EXECUTORS,
        "restartPolicy": "OnFailure",
        "terminationGracePeriodSeconds": _GRACE_S,
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "enableServiceLinks": False,
        "initContainers": [repair | {"volumeMounts": [scratch]}],
        "containers": [helm],
        "volumes": [
            {"name": "scratch", "emptyDir": {}},
            {"name": "input", "secret": {"secretName": order.secret_name}},
        ],
    }
    return {
        "metadata": _metadata(order, job_name(chart.name)) | {"annotations": {INPUT_ANNOTATION: order.input}},
        "spec": {
            "backoffLimit": _RETRIES if spec.back_off_limit is None else spec.back_off_limit,
            # Two runs of Helm must not overlap.
            "podReplacementPolicy": "Failed",
            "template": job_pods.fitted({"labels": labels_of(chart.name)}, pod, on_its_node=False),
        },
    }


def _flags(order: Order) -> list[str]:
    spec = order.spec
    if spec.chart_content:
        return []
    settings = {
        # With --repo, Helm would pass over the login in that file.
        "repo": "" if _REPOSITORIES in order.files else spec.repo,
        "version": spec.version,
        "ca-file": f"/input/{_AUTHORITY}" if spec.repo_ca else "",
    }
    flags = [f"--{name}={value}" for name, value in settings.items() if value]
    return [*flags, "--plain-http"] if spec.plain_http else flags


def _metadata(order: Order, name: str) -> Manifest:
    return {
        "name": name,
        "labels": labels_of(order.chart.name),
        "ownerReferences": [HELM_CHART.reference(order.chart)],
    }
