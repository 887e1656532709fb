"""The real Helm, with no cluster."""

import os
import subprocess

import yaml

from underway.install import chart_folder
from underway.lab import program

VERSIONS = ("3.19.0", "4.2.0")


class HelmRefused(Exception):
    pass


def helm(version, command, file):
    done = subprocess.run(
        [program("helm", version), *command, chart_folder(), "-f", file, "--kube-version", "1.34.0"],
        env={"HOME": str(file.parent), "KUBECONFIG": os.devnull},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise HelmRefused(done.stderr + done.stdout)
    return done.stdout


def manifests(version, file):
    return [each for each in yaml.load_all(helm(version, ["template", "t"], file), yaml.CSafeLoader) if each]


def topology(version, file):
    (found,) = (each for each in manifests(version, file) if each["kind"] == "Topology")
    return found["spec"]
