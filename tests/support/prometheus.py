"""The real Prometheus, set up as the manual says, with the chart's rules. It only looks and fires sooner."""

import contextlib
import json
import re
import socket
import subprocess
import urllib.parse
import urllib.request

import yaml

from tests.support.monitoring import DOCS, RULES
from tests.support.waiting import until
from underway.lab import program

_COMPONENT = "underway.dev/component"
_COMPONENT_AS_FOUND = "__meta_kubernetes_pod_label_underway_dev_component"


class Prometheus:
    def __init__(self, site, address, targets_file):
        self._site = site
        self._address = address
        self._targets_file = targets_file

    def discover(self):
        """Debian's build has no Kubernetes discovery, so a file gives it the same labels."""
        targets = [
            {
                "targets": [f"{pod['status']['podIP']}:{port['containerPort']}"],
                "labels": {
                    "__meta_kubernetes_namespace": self._site.namespace,
                    "__meta_kubernetes_pod_name": pod["metadata"]["name"],
                    _COMPONENT_AS_FOUND: pod["metadata"]["labels"][_COMPONENT],
                    "__meta_kubernetes_pod_container_port_name": port.get("name", ""),
                },
            }
            for pod in self._site.list("pods", _COMPONENT)
            for port in pod["spec"]["containers"][0].get("ports", ())
            if "podIP" in pod["status"]
        ]
        fresh = self._targets_file.with_suffix(".new")
        fresh.write_text(json.dumps(targets))
        fresh.rename(self._targets_file)

    def query(self, expression):
        """The labels of each series."""
        found = self._get(f"query?{urllib.parse.urlencode({'query': expression})}")
        return [each["metric"] for each in found["result"]]

    def alerts(self):
        """Pending or firing, by their names without "Underway"."""
        return {
            each["labels"]["alertname"].removeprefix("Underway"): each
            for each in self._get("alerts")["alerts"]
        }

    def until_firing(self, name, **labels):
        def firing():
            self.discover()
            wanted = (labels | {"alertname": f"Underway{name}", "namespace": self._site.namespace}).items()
            found = (each for each in self._get("alerts")["alerts"] if wanted <= each["labels"].items())
            return next((each for each in found if each["state"] == "firing"), None)

        return until(firing, f"{name}{labels} to fire", 60, every_s=1)

    def until_over(self, *names):
        def over():
            self.discover()
            return not self.alerts().keys() & set(names)

        until(over, f"{names} to end", 60, every_s=1)

    def _get(self, path):
        with urllib.request.urlopen(f"http://{self._address}/api/v1/{path}", timeout=15) as answer:
            return json.load(answer)["data"]


@contextlib.contextmanager
def running_prometheus(site, folder):
    manual = (DOCS / "monitoring.md").read_text()
    config = yaml.safe_load(re.search(r"```yaml\n(rule_files:.*?)```", manual, re.S)[1])
    config["global"] = {"scrape_interval": "2s"}
    (job,) = config["scrape_configs"]
    del job["kubernetes_sd_configs"]
    job["file_sd_configs"] = [{"files": ["pods.json"]}]
    (folder / "prometheus.yaml").write_text(yaml.dump(config))
    hurried = re.sub(r"^( +(?:for|interval)): \w+$", r"\1: 2s", RULES.read_text(), flags=re.M)
    (folder / config["rule_files"][0]).write_text(hurried)
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    prometheus = Prometheus(site, address, folder / "pods.json")
    prometheus.discover()

    def listening():
        assert server.poll() is None
        with contextlib.suppress(OSError):
            return prometheus.query("vector(1)")

    flags = "--config.file=prometheus.yaml", "--storage.tsdb.path=data", f"--web.listen-address={address}"
    with subprocess.Popen([program("prometheus"), *flags, "--log.level=warn"], cwd=folder) as server:
        try:
            until(listening, "Prometheus")
            yield prometheus
            print({name: alert["labels"] for name, alert in prometheus.alerts().items()})
        finally:
            server.kill()
