"""This module makes what a vendor would publish for a release: an application's chart, and the manifest."""

import json
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import yaml

from underway import __version__
from underway.lab import Depot

KUBERNETES = "v1.34.3"
SHOP = "shop"

_SHOP_DEPLOYMENT = """\
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app: {{ .Release.Name }}}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}, version: {{ .Chart.Version | quote }}}
    spec:
      terminationGracePeriodSeconds: 1
      securityContext: {runAsNonRoot: true, runAsUser: 65532, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: shop
          image: {{ .Values.image }}
          command: [python, -c, "import signal; signal.pause()"]
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
"""


def write_shop(folder: Path) -> Path:
    """Write the chart of an application that only idles, at version 1.0.0."""
    (folder / "templates").mkdir(parents=True)
    (folder / "Chart.yaml").write_text(yaml.dump({"apiVersion": "v2", "name": SHOP, "version": "1.0.0"}))
    (folder / "values.yaml").write_text(json.dumps({"replicas": 1, "image": f"underway:{__version__}"}))
    (folder / "templates/deployment.yaml").write_text(_SHOP_DEPLOYMENT)
    return folder


def publish_manifest(
    depot: Depot, version: str, os_tag: str, kubernetes: str | None, charts: Sequence[Mapping[str, object]]
) -> str:
    """Publish a release manifest, and return the value for a Release's `registry`."""
    image = depot.os_image(os_tag)
    components: dict[str, object] = {
        "operatingSystem": {"image": {"base": image, "iso": image}},
        "helm": {
            "repositories": [{"name": "lab", "url": depot.charts_url}],
            "charts": [{"repository": "lab", **chart} for chart in charts],
        },
    }
    if kubernetes:
        components["kubernetes"] = {"version": kubernetes, "image": f"rancher/rke2-upgrade:{kubernetes}"}
    with tempfile.TemporaryDirectory() as folder:
        manifest = {"schema": "v1", "metadata": {"name": "lab"}, "components": components}
        Path(folder, "release_manifest.yaml").write_text(yaml.dump(manifest))
        return depot.publish_files(Path(folder), f"release-manifest:{version}").removesuffix(f":{version}")
