"""This module builds the Job that applies a HelmChart, and the files that the Job reads."""

import base64
import re
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import resources

import msgspec

from underway.core import Refused
from underway.core.kube import Manifest, Secret, literal, variables
from underway.executors.impl.chart_access import AUTHORITY, REPOSITORIES, access_files
from underway.executors.impl.jobs import (
    CHART_JOBS,
    INPUT_ANNOTATION,
    UNPRIVILEGED,
    Images,
    digest,
    program_container,
    short_name,
)
from underway.executors.impl.objects import HELM_CHART, HelmChart
from underway.releases.controllers import EXECUTORS, read_chart_spec
from underway.releases.controllers.helm_charts import HelmChartSpec, ValuesSecret

_ARCHIVE = "chart.tgz"
_RETRIES = 1000
# This is Helm's own limit for a hook.
_GRACE_S = 300
_POLICIES = "", "abort", "retry", "reinstall"
_RELEASE_NAME = re.compile(r"[a-z0-9]([-.a-z0-9]{0,51}[a-z0-9])?")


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
        held = _held(source, secrets.get(source.name))
        values += held
        watched += [] if source.ignore_updates else held
    files = {f"values-{number:03}.yaml": content for number, content in enumerate(values)}
    files |= access_files(spec, secrets)
    if spec.chart_content:
        try:
            files[_ARCHIVE] = base64.b64decode("".join(spec.chart_content.split()), validate=True)
        except ValueError:
            raise Refused("spec.chartContent is not base64") from None
    return Order(chart, spec, files, digest(chart.metadata.uid, chart.spec, watched))


def _held(source: ValuesSecret, secret: Secret | None) -> list[bytes]:
    data = secret.data if secret else {}
    if not source.ignore_updates and (missing := [key for key in source.keys if key not in data]):
        lack = f"has no key {missing[0]}" if secret else "does not exist"
        raise Refused(f"spec.valuesSecrets: Secret {source.name} {lack}")
    return [data[key] for key in source.keys if key in data]


def input_secret(order: Order) -> Manifest:
    return {"metadata": _metadata(order, order.secret_name), "immutable": True, "data": order.files}


def chart_job(order: Order, images: Images) -> Manifest:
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
        "image": images.helm,
        "command": [literal(word) for word in ("sh", "-c", script, "helm", *_flags(order))],
        "workingDir": "/input",
        "env": variables(environment),
        "securityContext": UNPRIVILEGED,
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "volumeMounts": [scratch, {"name": "input", "mountPath": "/input", "readOnly": True}],
    }
    repair = program_container("interrupted", images, "interrupted", namespace, chart.name, "/tmp/again")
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
            "template": {"metadata": {"labels": labels_of(chart.name)}, "spec": pod},
        },
    }


def _flags(order: Order) -> list[str]:
    spec = order.spec
    if spec.chart_content:
        return []
    settings = {
        # With --repo, Helm would pass over the login in that file.
        "repo": "" if REPOSITORIES in order.files else spec.repo,
        "version": spec.version,
        "ca-file": f"/input/{AUTHORITY}" if spec.repo_ca else "",
    }
    flags = [f"--{name}={value}" for name, value in settings.items() if value]
    return [*flags, "--plain-http"] if spec.plain_http else flags


def _metadata(order: Order, name: str) -> Manifest:
    return {
        "name": name,
        "labels": labels_of(order.chart.name),
        "ownerReferences": [HELM_CHART.reference(order.chart)],
    }
