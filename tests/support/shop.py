"""An application's namespace, with workloads and Bindings."""

import json
import secrets

from tests.support.site import NEW, subdomain
from tests.support.waiting import until
from underway import __version__

APPLICATION = """
import os, pathlib, signal, psycopg, valkey
folder = pathlib.Path(os.environ["SERVICE_BINDING_ROOT"], "store")
assert (folder / "uri").read_text() == os.environ["URL"]
if (folder / "type").read_text() == "redis":
    print("answer", valkey.from_url(os.environ["URL"]).ping(), flush=True)
else:
    print("answer", psycopg.connect(os.environ["URL"]).execute("SELECT true").fetchone()[0], flush=True)
signal.pause()
"""


class Shop:
    def __init__(self, site):
        self.site, self.namespace = site, f"shop-{secrets.token_hex(3)}"
        site.kubectl("create", "namespace", self.namespace)

    def kubectl(self, *argv, **how):
        return self.site.run("kubectl", "-n", self.namespace, *argv, **how)

    def get(self, kind, name):
        return json.loads(
            self.kubectl("get", kind, name, "--ignore-not-found", "-o", "json").stdout or "null"
        )

    def apply(self, api_version, kind, metadata, spec, check=True):
        manifest = {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}
        return self.kubectl("apply", "-f", "-", stdin=json.dumps(manifest), check=check)

    def workload(self, name, kind="Deployment", replicas=0, labels=None, env=()):
        """Returns its pod template, as it is before the labels can get it bound."""
        container = {
            "name": "app",
            "image": f"underway:{__version__}",
            "command": ["python", "-c", APPLICATION],
        }
        pod = {
            "metadata": {"labels": {"pod": name}},
            "spec": {"containers": [container | {"env": list(env)}], "terminationGracePeriodSeconds": 0},
        }
        metadata = {"name": name}
        if kind == "CronJob":
            pod["spec"]["restartPolicy"] = "Never"
            spec = {"schedule": "@daily", "suspend": True, "jobTemplate": {"spec": {"template": pod}}}
            self.apply("batch/v1", kind, metadata, spec)
        else:
            spec = {"replicas": replicas, "selector": {"matchLabels": {"pod": name}}, "template": pod}
            self.apply("apps/v1", kind, metadata, spec)

        original = self.template(name, kind)
        if labels:
            self.kubectl("label", kind, name, *(f"{key}={value}" for key, value in labels.items()))
        return original

    def template(self, name, kind="Deployment"):
        spec = self.get(kind, name)["spec"]
        return spec.get("jobTemplate", {"spec": spec})["spec"]["template"]

    def is_bound(self, name, kind="Deployment"):
        return "volumes" in self.template(name, kind)["spec"]

    def bind(self, name="store", /, check=True, **spec):
        spec = {"subdomain": {"name": "s1", "namespace": self.site.namespace}} | spec
        return self.apply("underway.dev/v1alpha1", "Binding", {"name": name}, spec, check)

    def until_said(self, reason, name="store"):
        def said():
            found = self.get("uwb", name)
            ready = next((c for c in found["status"]["conditions"] if c["type"] == "Ready"), {})
            now = ready.get("reason"), ready.get("observedGeneration")
            return now == (reason, found["metadata"]["generation"]) and ready["message"]

        return until(said, f"{name} to say {reason}", every_s=0.2)

    def allowed(self):
        return subdomain(image=NEW, bindableFrom=[self.namespace, "not-there-yet"])
