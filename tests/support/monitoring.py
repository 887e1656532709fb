"""Scrapes, the alert rules, and the real Prometheus."""

import contextlib
import json
import re
import socket
import subprocess
import urllib.parse
import urllib.request

import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.support.waiting import until
from underway.install import chart_folder
from underway.lab import program

RULES = chart_folder() / "files/alerts.yaml"
DOCS = chart_folder().parent / "docs"


def rules():
    return [rule for group in yaml.safe_load(RULES.read_text())["groups"] for rule in group["rules"]]


def metrics_in(expression):
    """Those that a process must export, each with the labels that it is selected by."""
    found = re.findall(r"(?<![:\w])(underway_\w+)\{([^}]*)\}", expression)
    return [(name, set(re.findall(r"(\w+)[=!]", matchers))) for name, matchers in found]


def promtool(*argv, stdin=None):
    done = subprocess.run([program("promtool"), *argv], input=stdin, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


class Scrape:
    def __init__(self, text):
        self.text = text
        self.samples = [each for family in text_string_to_metric_families(text) for each in family.samples]
        self.names = {each.name for each in self.samples}

    def find(self, name, **labels):
        wanted = f"underway_{name}"
        return [
            each for each in self.samples if each.name == wanted and labels.items() <= each.labels.items()
        ]

    def value(self, name, **labels):
        """None where there is no such series."""
        (found,) = self.find(name, **labels) or [None]
        return found and found.value

    def undocumented(self):
        page = (DOCS / "monitoring.md").read_text()
        ours = (name for name in self.names if name.startswith("underway_") and not name.endswith("_created"))
        return [name for name in ours if f"`{name}" not in page and not name.startswith("underway_ingress_")]


def scrape_pod(pod):
    with urllib.request.urlopen(f"http://{pod['status']['podIP']}:8080/metrics", timeout=15) as answer:
        return Scrape(answer.read().decode())


def scrape_masters(site):
    return scrape_pod(site.get("pod", site.leader("masters")))


def until_exported(site, name, value=1, **labels):
    """Returns the series' labels."""

    def exported():
        return next((each for each in scrape_masters(site).find(name, **labels) if each.value == value), None)

    return until(exported, f"underway_{name}{labels} to be {value}", every_s=0.3).labels


def _discover(site, file):
    """Debian's build has no Kubernetes discovery, so a file gives it the same labels."""
    targets = [
        {
            "targets": [f"{pod['status']['podIP']}:{port['containerPort']}"],
            "labels": {
                "__meta_kubernetes_namespace": site.namespace,
                "__meta_kubernetes_pod_name": pod["metadata"]["name"],
                "__meta_kubernetes_pod_label_underway_dev_component": pod["metadata"]["labels"][
                    "underway.dev/component"
                ],
                "__meta_kubernetes_pod_container_port_name": port.get("name", ""),
            },
        }
        for pod in site.list("pods", "underway.dev/component")
        for port in pod["spec"]["containers"][0].get("ports", ())
        if "podIP" in pod["status"]
    ]
    file.with_suffix(".new").write_text(json.dumps(targets))
    file.with_suffix(".new").rename(file)


@contextlib.contextmanager
def prometheus(site, folder):
    """With the manual's configuration and the chart's rules, only more often. Yields a query function."""
    config = yaml.safe_load(
        re.search(r"```yaml\n(rule_files:.*?)```", (DOCS / "monitoring.md").read_text(), re.S)[1]
    )
    config["global"] = {"scrape_interval": "2s"}
    (job,) = config["scrape_configs"]
    del job["kubernetes_sd_configs"]
    job["file_sd_configs"] = [{"files": ["pods.json"]}]
    (folder / "prometheus.yaml").write_text(yaml.dump(config))
    (folder / config["rule_files"][0]).write_text(RULES.read_text().replace("interval: 30s", "interval: 2s"))
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"

    def query(expression):
        _discover(site, folder / "pods.json")
        url = f"http://{address}/api/v1/query?{urllib.parse.urlencode({'query': expression})}"
        with urllib.request.urlopen(url, timeout=15) as answer:
            return [
                each["metric"] | {"value": float(each["value"][1])}
                for each in json.load(answer)["data"]["result"]
            ]

    def listening():
        assert server.poll() is None
        with contextlib.suppress(OSError):
            return query("vector(1)")

    flags = "--config.file=prometheus.yaml", "--storage.tsdb.path=data", f"--web.listen-address={address}"
    with subprocess.Popen([program("prometheus"), *flags, "--log.level=warn"], cwd=folder) as server:
        try:
            until(listening, "Prometheus")
            yield query
        finally:
            server.kill()
