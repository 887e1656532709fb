"""This module imitates a packaged component of RKE2: a HelmChart kept at the control plane's own version."""

import base64
import io
import json
import logging
import tarfile
import time

from underway.lab.impl.api import API_FAILURES, Api, Object, annotation
from underway.lab.impl.images import PAUSE_IMAGE
from underway.lab.impl.oci import add_file

_NAME = "rke2-beacon"
_HELM_CHARTS = "/apis/helm.cattle.io/v1/namespaces/kube-system/helmcharts"
_CHART_URL = "helm.cattle.io/chart-url"
_POLL_SECONDS = 1
_DEPLOYMENT = f"""\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {_NAME}
spec:
  selector:
    matchLabels: {{app: {_NAME}}}
  template:
    metadata:
      labels: {{app: {_NAME}, version: "{{{{ .Chart.Version }}}}"}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: beacon
          image: {PAUSE_IMAGE}
"""
log = logging.getLogger(__name__)


def serve(api: Api) -> None:
    while True:
        time.sleep(_POLL_SECONDS)
        try:
            charts = api.get(f"{_HELM_CHARTS}?fieldSelector=metadata.name={_NAME}")["items"]
        except API_FAILURES:  # there is no such kind yet, or the API server is down
            continue
        try:
            _apply(api, charts[0] if charts else None)
        except API_FAILURES as error:
            log.warning("Could not apply %s: %s", _NAME, error)


def _apply(api: Api, present: Object | None) -> None:
    wanted = _helm_chart(api.get("/version")["gitVersion"].removeprefix("v"))
    if present is None:
        api.call("POST", _HELM_CHARTS, wanted)
    elif annotation(present, _CHART_URL) != annotation(wanted, _CHART_URL):
        api.call("PATCH", f"{_HELM_CHARTS}/{_NAME}", wanted)


def _helm_chart(version: str) -> Object:
    annotations = {
        _CHART_URL: f"https://charts.invalid/{_NAME}-{version}.tgz",
        "objectset.rio.cattle.io/owner-name": _NAME,
        "objectset.rio.cattle.io/owner-gvk": "k3s.cattle.io/v1, Kind=Addon",
    }
    return {
        "apiVersion": "helm.cattle.io/v1",
        "kind": "HelmChart",
        "metadata": {"name": _NAME, "annotations": annotations},
        "spec": {"chartContent": base64.b64encode(_archive(version)).decode()},
    }


def _archive(version: str) -> bytes:
    chart = {"apiVersion": "v2", "name": _NAME, "version": version}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        add_file(archive, f"{_NAME}/Chart.yaml", json.dumps(chart))
        add_file(archive, f"{_NAME}/templates/deployment.yaml", _DEPLOYMENT)
    return packed.getvalue()
