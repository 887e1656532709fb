"""The executors, installed by the chart, and what their tests put before them."""

import base64
import io
import json
import tarfile

import underway
from tests.support.crds import holds
from tests.support.site import Site
from tests.support.waiting import until

IMAGE = f"underway:{underway.__version__}"
ROOT_IMAGE = "alpine/helm:3.19.0"
VALUES = {"releases": {"enabled": True, "executors": True}}
CRDS = "plans.upgrade.cattle.io", "helmcharts.helm.cattle.io"
TURN_LABEL = "test.underway.dev/turn"
UNPRIVILEGED = {
    "runAsUser": 65532,
    "runAsNonRoot": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}

_TEMPLATE = """
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}}
data:
  version: {{ .Chart.Version }}
  values: {{ toJson .Values | quote }}
  {{ .Values.key | default "key" }}: ""
"""


def packed(archive_of):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        archive_of(archive)
    return content.getvalue()


def chart(version, hook=None):
    """It shows its version and values in a ConfigMap. With a `key` that has a space, it fails."""
    files = {"Chart.yaml": f"apiVersion: v2\nname: tiny\nversion: {version}", "templates/a.yaml": _TEMPLATE}
    files |= {"templates/hook.yaml": json.dumps(hook)} if hook else {}

    def fill(archive):
        for name, text in files.items():
            entry = tarfile.TarInfo(f"tiny/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))

    return packed(fill)


def encoded(content):
    return base64.b64encode(content).decode()


class Bench(Site):
    def __init__(self, lab):
        super().__init__(lab)
        self.values = VALUES
        self.nodes = lab.clusters["c1"]

    def system(self, *argv, **how):
        return self.run("kubectl", "-n", "kube-system", *argv, **how)

    def read(self, *what):
        return json.loads(self.system("get", *what, "--ignore-not-found", "-o", "json").stdout or "null")

    def put(self, api_version, kind, name, namespace="kube-system", labels=None, **body):
        metadata = {"name": name, "namespace": namespace, "labels": labels or {}}
        manifest = {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}
        self.run("kubectl", "apply", "--server-side", "-f", "-", stdin=json.dumps(manifest))

    def pod(self, name, *command, **spec):
        container = {"name": "c", "image": IMAGE, "command": command, "securityContext": UNPRIVILEGED}
        spec |= {"containers": [container], "terminationGracePeriodSeconds": 0}
        self.put("v1", "Pod", name, self.namespace, {"app": name}, spec=spec)
        return until(lambda: holds(pod := self.get("pod", name), "Ready") and pod, f"pod {name}")

    def plan(self, name, script, **spec):
        spec = {
            "version": "v1+a",
            "concurrency": 1,
            "exclusive": True,
            "nodeSelector": {"matchLabels": {TURN_LABEL: name}},
            "serviceAccountName": "underway-executors",
            "upgrade": {"image": ROOT_IMAGE, "command": ["sh", "-ec", script]},
        } | spec
        self.put("upgrade.cattle.io/v1", "Plan", name, spec=spec)

    def admit(self, node, plan):
        self.kubectl("label", "node", node, f"{TURN_LABEL}={plan}", "--overwrite")

    def plan_jobs(self, plan):
        return (self.read("jobs", "-l", f"upgrade.cattle.io/plan={plan}") or {"items": []})["items"]

    def plan_log(self, plan, container):
        return self.system(
            "logs", "-l", f"upgrade.cattle.io/plan={plan}", "-c", container, check=False
        ).stdout

    def until_done(self, node, plan):
        def done():
            found = self.get("node", node)
            return f"plan.upgrade.cattle.io/{plan}" in found["metadata"]["labels"] and found

        return until(done, f"{node} to be done")

    def helm_chart(self, name, **spec):
        """Gives the Job that this has caused, once it has ended."""
        before = self.read("job", f"helm-install-{name}")
        spec = {"targetNamespace": self.namespace, "backOffLimit": 0} | spec
        self.put("helm.cattle.io/v1", "HelmChart", name, spec=spec)
        return self.until_next_job(name, before)

    def until_next_job(self, name, before):
        def ended():
            job = self.read("job", f"helm-install-{name}")
            new = job and job["metadata"]["uid"] != (before and before["metadata"]["uid"])
            return new and (holds(job, "Complete") or holds(job, "Failed")) and job

        return until(ended, f"the next Job of {name} to end", 90, every_s=0.2)

    def shown(self, name):
        data = self.get("configmap", name)["data"]
        return data["version"], json.loads(data["values"])

    def history(self, name):
        return [each["status"] for each in json.loads(self.helm("history", name, "-o", "json").stdout)]

    def diagnose(self):
        print(self.system("get", "plans,helmcharts,jobs,pods", "-o", "wide", check=False).stdout)
        print(self.system("get", "events", check=False).stdout[-3000:])
        for logs, label in (
            (self.kubectl, "underway.dev/component=executors"),
            (self.system, "batch.kubernetes.io/job-name"),
        ):
            print(
                logs(
                    "logs", "-l", label, "--all-containers", "--prefix", "--ignore-errors", check=False
                ).stdout
            )

    def tidy(self):
        self.system("delete", "plans,helmcharts", "--all", check=False)
        for node in self.read("nodes")["items"]:
            ours = [
                key for key in node["metadata"]["labels"] if key.startswith((TURN_LABEL, "plan.upgrade."))
            ]
            if ours:
                change = {"metadata": {"labels": dict.fromkeys(ours)}, "spec": {"unschedulable": None}}
                self.kubectl("patch", "node", node["metadata"]["name"], "-p", json.dumps(change))

    def discard(self):
        super().discard()
        ours = "-l", "app.kubernetes.io/name=underway"
        wide = self.system("get", "clusterroles,clusterrolebindings,roles,rolebindings", *ours, "-o", "name")
        names = [name for name in wide.stdout.split() if name.endswith(self.namespace)]
        fixed = "clusterrolebinding/underway-executors", "serviceaccount/underway-executors"
        self.system("delete", *names, *fixed, *(f"crd/{name}" for name in CRDS), "--ignore-not-found")
        self.system("delete", "jobs", "-l", "upgrade.cattle.io/controller=underway-executors")
