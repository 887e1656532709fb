"""This module provisions volumes on the node that the scheduler picked.

A volume is a folder of any size by default, or else a disk.
"""

import logging
import shutil
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from underway.api import amount
from underway.lab.errors import LabError
from underway.lab.impl.api import API_FAILURES, Api, Mirror, Object, annotation
from underway.lab.impl.disks import CONTENT, Disks
from underway.lab.impl.layout import VOLUMES_ON_NODE

STORAGE_CLASS = "local"
DISK_CLASS = "disk"
STORAGE_CLASSES = "/apis/storage.k8s.io/v1/storageclasses"
CLAIMS = "/api/v1/persistentvolumeclaims"
VOLUMES = "/api/v1/persistentvolumes"
_PROVISIONER = "lab.underway.dev/local"
_PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"
_SELECTED_NODE = "volume.kubernetes.io/selected-node"
_CLAIMED_FROM = "volume.kubernetes.io/storage-provisioner"
_RETRY_SECONDS = 2
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Provisioner:
    api: Api
    cluster_folder: Path

    def create_storage_classes(self) -> None:
        default = {"storageclass.kubernetes.io/is-default-class": "true"}
        for metadata in ({"name": DISK_CLASS}, {"name": STORAGE_CLASS, "annotations": default}):
            storage_class = {
                "metadata": metadata,
                "provisioner": _PROVISIONER,
                "volumeBindingMode": "WaitForFirstConsumer",
                "allowVolumeExpansion": metadata["name"] == STORAGE_CLASS,
            }
            self.api.call("POST", STORAGE_CLASSES, storage_class)

    def serve(self, claims: Mirror, volumes: Mirror, changed: threading.Event) -> None:
        while True:
            changed.wait(_RETRY_SECONDS)
            changed.clear()
            ours = {
                volume["metadata"]["name"]: volume
                for volume in volumes.objects()
                if annotation(volume, _PROVISIONED_BY) == _PROVISIONER
            }
            for claim in claims.objects():
                if _volume_name(claim) not in ours and _awaits_volume(claim):
                    _attempt(self._provision, claim)
                elif claim["spec"].get("volumeName") in ours and _awaits_growth(claim):
                    _attempt(self._expand, claim)
            for volume in filter(_awaits_deletion, ours.values()):
                _attempt(self._delete, volume)

    def _provision(self, claim: Object) -> None:
        name, node = _volume_name(claim), annotation(claim, _SELECTED_NODE)
        path = Path("/", VOLUMES_ON_NODE, name)
        if claim["spec"]["storageClassName"] == DISK_CLASS:
            Disks(self._node_folder(node)).add(name, int(amount(_requested(claim)["storage"])))
            path /= CONTENT
        else:
            (self._node_folder(node) / VOLUMES_ON_NODE / name).mkdir(exist_ok=True)
        on_node = {"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}
        volume = {
            "metadata": {"name": name, "annotations": {_PROVISIONED_BY: _PROVISIONER, _SELECTED_NODE: node}},
            "spec": {
                "storageClassName": claim["spec"]["storageClassName"],
                "accessModes": claim["spec"]["accessModes"],
                "capacity": _requested(claim),
                "persistentVolumeReclaimPolicy": "Delete",
                "claimRef": {key: claim["metadata"][key] for key in ("namespace", "name", "uid")},
                "local": {"path": str(path)},
                "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [on_node]}]}},
            },
        }
        self.api.call("POST", VOLUMES, volume)

    def _expand(self, claim: Object) -> None:
        namespace, name = claim["metadata"]["namespace"], claim["metadata"]["name"]
        size = {"capacity": _requested(claim)}
        self.api.call("PATCH", f"{VOLUMES}/{claim['spec']['volumeName']}", {"spec": size})
        status = f"/api/v1/namespaces/{namespace}/persistentvolumeclaims/{name}/status"
        self.api.call("PATCH", status, {"status": size})

    def _delete(self, volume: Object) -> None:
        name, folder = volume["metadata"]["name"], self._node_folder(annotation(volume, _SELECTED_NODE))
        Disks(folder).remove(name)
        shutil.rmtree(folder / VOLUMES_ON_NODE / name, ignore_errors=True)
        self.api.call("DELETE", f"{VOLUMES}/{name}")

    def _node_folder(self, node: str) -> Path:
        return self.cluster_folder / Path(node).name


def _attempt(step: Callable[[Object], None], subject: Object) -> None:
    try:
        step(subject)
    except (*API_FAILURES, LabError) as error:
        log.warning("%s: %s", subject["metadata"]["name"], error)


def _awaits_volume(claim: Object) -> bool:
    placed = annotation(claim, _CLAIMED_FROM) == _PROVISIONER and annotation(claim, _SELECTED_NODE)
    return bool(placed) and not claim["spec"].get("volumeName")


def _awaits_growth(claim: Object) -> bool:
    status = claim["status"]
    return bool(status.get("phase") == "Bound" and status.get("capacity") != _requested(claim))


def _awaits_deletion(volume: Object) -> bool:
    released = volume["status"].get("phase") == "Released" and "deletionTimestamp" not in volume["metadata"]
    return bool(released and volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete")


def _volume_name(claim: Object) -> str:
    return f"pvc-{claim['metadata']['uid']}"


def _requested(claim: Object) -> Object:
    return {"storage": claim["spec"]["resources"]["requests"]["storage"]}
