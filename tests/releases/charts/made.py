"""What Helm and its controllers would leave in a cluster."""

import base64
import gzip
import io
import json
import tarfile

REPOSITORY = "https://charts.example.test"
OF_ADDON = {
    "objectset.rio.cattle.io/owner-gvk": "k3s.cattle.io/v1, Kind=Addon",
    "objectset.rio.cattle.io/owner-name": "addon",
}
OF_RKE2 = OF_ADDON | {"helm.cattle.io/chart-url": "https://charts.example.test/chart.tgz"}


def packed(content):
    return base64.b64encode(gzip.compress(content))


def revision(name, namespace, number, version, status="deployed", values=None, labels=None, error=""):
    body = {"chart": {"metadata": {"version": version}}, "info": {"description": error}, "config": values}
    labels = {"owner": "helm", "name": name, "status": status, "version": str(number)} | (labels or {})
    return {
        "metadata": {
            "name": f"sh.helm.release.v1.{name}.v{number}",
            "namespace": namespace,
            "labels": labels,
        },
        "type": "helm.sh/release.v1",
        "data": {"release": packed(json.dumps(body).encode())},
    }


def chart_content(version):
    """A chart that bundles another, which comes first."""
    files = {"app/charts/inner/Chart.yaml": "version: 9.9.9", "app/Chart.yaml": f"version: {version}"}
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for path, text in files.items():
            member = tarfile.TarInfo(path)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return packed(buffer.getvalue()).decode()


def job(name, namespace, version, **variables):
    env = [{"name": key, "value": value} for key, value in ({"VERSION": version} | variables).items()]
    container = {"name": "helm", "image": "valkey/valkey:9.1.0", "env": env}
    pod = {"restartPolicy": "OnFailure", "containers": [container], "terminationGracePeriodSeconds": 0}
    return {
        "metadata": {"name": f"helm-install-{name}", "namespace": namespace},
        "spec": {"template": {"spec": pod}},
    }


def job_status(end, when):
    """`end` is Complete or Failed. The API server wants each with its forerunner."""
    types = {"Complete": ["SuccessCriteriaMet", end], "Failed": ["FailureTarget", end]}[end]
    reason = "BackoffLimitExceeded" if end == "Failed" else "CompletionsReached"
    stamp = when.strftime("%Y-%m-%dT%H:%M:%SZ")
    conditions = [{"type": each, "status": "True", "reason": reason} for each in types]
    return {"conditions": conditions, "startTime": stamp} | (
        {"completionTime": stamp} if end == "Complete" else {}
    )


def deployment(name, namespace, image, replicas):
    """No node takes its pods."""
    pod = {"containers": [{"name": "main", "image": image}], "nodeSelector": {"no": "node"}}
    template = {"metadata": {"labels": {"app": name}}, "spec": pod}
    return {
        "metadata": {"name": name, "namespace": namespace},
        "spec": {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template},
    }
