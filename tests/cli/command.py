"""The command in a process of its own."""

import os
import subprocess
import sys


def underway(*argv, flags=(), **environment):
    """It has no cluster, unless KUBECONFIG is given."""
    inherited = {name: value for name, value in os.environ.items() if name != "KUBERNETES_SERVICE_HOST"}
    return subprocess.run(
        [sys.executable, *flags, "-m", "underway.cli", *map(str, argv)],
        env=inherited | {"KUBECONFIG": os.devnull} | environment,
        capture_output=True,
        text=True,
    )
