"""kubectl in one namespace, and short forms of the objects that the lab's tests make."""

import json
import subprocess
from dataclasses import dataclass
from typing import Any

from underway.lab import Lab


@dataclass(frozen=True)
class Kubectl:
    lab: Lab
    namespace: str
    cluster: str | None = None

    def argv(self, *arguments: str) -> list[str]:
        return self.lab.command(["kubectl", "--namespace", self.namespace, *arguments], self.cluster)

    def __call__(self, *arguments: str, stdin: str = "") -> str:
        done = subprocess.run(
            self.argv(*arguments),
            env=self.lab.environment(self.cluster),
            input=stdin,
            capture_output=True,
            text=True,
            timeout=60,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def create(self, *objects: dict[str, Any]) -> None:
        self(
            "create",
            "--validate=false",
            "-f-",
            stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}),
        )

    def field(self, subject: str, path: str) -> str:
        return self("get", subject, f"--output=jsonpath={{{path}}}")

    def await_ready(self, *pods: str) -> None:
        self("wait", "--for=condition=Ready", "--timeout=50s", "pod", *pods)


def resource(kind: str, name: str, **spec: Any) -> dict[str, Any]:
    return {
        "apiVersion": "v1",
        "kind": kind,
        "metadata": {"name": name, "labels": {"app": name}},
        "spec": spec,
    }


def pod(name: str, container: dict[str, Any], **spec: Any) -> dict[str, Any]:
    return resource(
        "Pod", name, containers=[{"name": "main", **container}], terminationGracePeriodSeconds=1, **spec
    )


def claim(name: str) -> dict[str, Any]:
    size = {"requests": {"storage": "1Gi"}}
    return resource("PersistentVolumeClaim", name, accessModes=["ReadWriteOnce"], resources=size)
