"""Volumes of the class `disk`."""

import uuid
from pathlib import Path

import pytest

from tests.lab.support import Kubectl, claim, pod
from tests.support.waiting import until
from underway.lab import Lab

pytestmark = pytest.mark.lab


def attached(volume: str) -> bool:
    return any(volume in file.read_text() for file in Path("/sys/block").glob("loop*/loop/backing_file"))


def test_a_disk_fills_up_loses_what_was_not_synced_and_goes_with_its_claim(lab: Lab) -> None:
    kubectl = Kubectl(lab, f"disks-{uuid.uuid4().hex[:6]}")
    kubectl("create", "namespace", kubectl.namespace)
    until(lambda: kubectl("get", "serviceaccounts", "--output=name"), "the service account")
    small = claim("small")
    small["spec"] |= {"storageClassName": "disk", "resources": {"requests": {"storage": "16Mi"}}}
    container = {
        "image": "valkey/valkey:9.1.0",
        "command": ["sh", "-c", 'echo "found: $(cat synced unsynced 2>/dev/null)."; sleep 999'],
        "workingDir": "/data",
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
    }
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "small"}}]
    kubectl.create(small, pod("user", container, volumes=volumes))
    kubectl.await_ready("user")
    node, volume = kubectl.field("pod/user", ".spec.nodeName"), kubectl.field("pvc/small", ".spec.volumeName")

    def shell(script: str) -> str:
        return kubectl("exec", "user", "--", "sh", "-c", script)

    assert "No space left" in shell("dd if=/dev/zero of=filler bs=1M count=32 2>&1; rm filler")
    shell("printf kept >synced; sync synced .; printf lost >unsynced")
    lab.fault("kill", node)
    lab.fault("heal", node)
    restarts = ".status.containerStatuses[?(@.ready==true)].restartCount"
    until(lambda: kubectl.field("pod/user", restarts) == "1", "the pod to run again", 90)
    assert until(lambda: kubectl("logs", "user"), "what it found") == "found: kept."

    assert attached(volume)
    kubectl("delete", "namespace", kubectl.namespace, "--wait=false")
    until(lambda: not attached(volume), "the loop device to be given back", 90)
