"""Scrapes and the alert rules."""

import contextlib
import json
import re
import subprocess
import urllib.request

import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.support.checkout import ROOT
from tests.support.waiting import until
from underway import __version__
from underway.install import chart_folder
from underway.lab import program

RULES = chart_folder() / "files/alerts.yaml"
DOCS = ROOT / "docs"


def rules():
    return [rule for group in yaml.safe_load(RULES.read_text())["groups"] for rule in group["rules"]]


def dashboard():
    return json.loads((chart_folder() / "files/dashboard.json").read_text())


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


def log_lines(site, selector):
    """Every line of those pods must be an object."""
    log = site.kubectl("logs", "-l", selector, "--tail=-1", "--ignore-errors").stdout.splitlines()
    assert not [line for line in log if not line.startswith("{")]
    lines = list(map(json.loads, log))
    assert all(line.keys() >= {"time", "level", "role", "message"} for line in lines)
    return lines


def sound_scrape(pod):
    """Of any of our pods. It must be on the PodMonitor's port, well formed, and in the manual."""
    assert {"name": "http", "containerPort": 8080, "protocol": "TCP"} in pod["spec"]["containers"][0]["ports"]

    def answer():
        # A role's pod is Ready before it listens.
        with contextlib.suppress(OSError):
            return scrape_pod(pod)

    scrape = until(answer, f"{pod['metadata']['name']} to answer")
    promtool("check", "metrics", stdin=scrape.text)
    (build,) = scrape.find("build_info", version=__version__)
    assert build.labels["role"] in pod["metadata"]["name"]
    assert "process_resident_memory_bytes" in scrape.names
    assert not scrape.undocumented()
    return scrape


@contextlib.contextmanager
def unreadable_release(site, **spec):
    spec |= {"version": "1.0.0", "configMap": "missing"}
    whole = {"apiVersion": "underway.dev/v1alpha1", "kind": "Release", "metadata": {"name": "r"}}
    site.kubectl("create", "-f", "-", stdin=json.dumps(whole | {"spec": spec}))
    try:
        yield
    finally:
        site.kubectl("delete", "releases.underway.dev/r")
