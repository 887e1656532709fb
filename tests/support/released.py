"""The last release, from git's history: its own package, command and chart."""

import json
import subprocess
import sys

from tests.support.checkout import ROOT

COMMIT = "1930138"
VERSION = "0.2.0"


def released_file(path):
    return subprocess.check_output(["git", "-C", ROOT, "show", f"{COMMIT}:{path}"], text=True)


class Released:
    def __init__(self, lab, folder):
        """Every node gets its image."""
        archive = subprocess.run(["git", "-C", ROOT, "archive", COMMIT, "src", "chart"], capture_output=True)
        assert archive.returncode == 0, f"try `git fetch --unshallow`: {archive.stderr}"
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
        self._folder = folder
        self.image = lab.load_operator_image(folder / "src/underway", VERSION)

    def underway(self, site, command, *argv):
        program = "env", f"PYTHONPATH={self._folder / 'src'}", sys.executable, "-m", "underway.cli"
        return site.run(*program, command, "-n", site.namespace, *argv)

    def install(self, site, *subdomains):
        """The CRDs are the whole cluster's, and the command refuses to install beside newer ones."""
        site.kubectl("apply", "--server-side", "--field-manager=helm", "-f", self._folder / "chart/crds")
        values = self._folder / "values.json"
        values.write_text(json.dumps(site.values_for(*subdomains)))
        installed = self.underway(site, "install", "-f", values, "--timeout=240", "-o", "json")
        assert json.loads(installed.stdout)["image"] == self.image
