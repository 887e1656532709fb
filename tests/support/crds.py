"""Other projects' CRDs, for as long as a test needs them."""

import contextlib
import json
import subprocess

from tests.support.waiting import until


def holds(item, type_):
    conditions = (item or {}).get("status", {}).get("conditions") or []
    return next((each for each in conditions if (each["type"], each["status"]) == (type_, "True")), None)


@contextlib.contextmanager
def installed(lab, crds):
    def kubectl(*arguments):
        command = lab.command(["kubectl", *arguments, "-f", "-"])
        return subprocess.check_output(command, input=crds, text=True, env=lab.environment(), timeout=60)

    def established():
        # `kubectl wait` fails on a CRD that is too new to have conditions.
        found = json.loads(kubectl("get", "-o", "json"))
        return all(holds(each, "Established") for each in found.get("items", [found]))

    kubectl("apply", "--server-side", "--force-conflicts")
    try:
        until(established, "the CRDs to be established")
        yield
    finally:
        kubectl("delete")
