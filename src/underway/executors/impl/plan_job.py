"""This module builds the Job that applies a Plan to one node."""

import msgspec

from underway.api import HOSTNAME_LABEL, Object, image_tag
from underway.core.kube import Manifest, field_variables, per_node
from underway.executors.impl.jobs import (
    INPUT_ANNOTATION,
    PLAN_JOBS,
    JobPods,
    digest,
    program_container,
    short_name,
)
from underway.executors.impl.plan_spec import Plan, timeout_s
from underway.releases.controllers import PLAN_LABEL, PlanSpec, job_labels

_EXCLUSIVE_LABEL = "upgrade.cattle.io/exclusive"
_CORDONED = {"key": "node.kubernetes.io/unschedulable", "operator": "Exists", "effect": "NoSchedule"}
_DEADLINE_S = 900
_KEPT_S = 900
# This is as in System Upgrade Controller's stock manifest. The agent gives a node up long before.
_RETRIES = 99


def job_input(plan: Plan) -> str:
    spec = {key: value for key, value in plan.spec.items() if key not in ("nodeSelector", "concurrency")}
    return digest(spec, _passed_on(plan.metadata.labels), _passed_on(plan.metadata.annotations))


def plan_job(plan: Plan, spec: PlanSpec, node: Object, job_pods: JobPods) -> Manifest:
    labels = _passed_on(plan.metadata.labels) | PLAN_JOBS
    labels |= job_labels(plan.name, node.name, plan.status.latest_hash)
    labels["upgrade.cattle.io/version"] = plan.status.latest_version
    labels[_EXCLUSIVE_LABEL] = str(spec.exclusive).lower()
    annotations = _passed_on(plan.metadata.annotations)
    asked_s = spec.job_active_deadline_secs
    deadline_s = _DEADLINE_S if asked_s is None or asked_s < 0 else asked_s
    return {
        "metadata": {
            "name": short_name(f"apply-{plan.name}-on-{node.name}-with-{plan.status.latest_hash}"),
            "labels": labels,
            "annotations": annotations | {INPUT_ANNOTATION: job_input(plan)},
        },
        "spec": {
            "backoffLimit": _RETRIES,
            "activeDeadlineSeconds": deadline_s or None,
            "ttlSecondsAfterFinished": _KEPT_S,
            "template": job_pods.fitted(
                {"labels": labels, "annotations": annotations},
                _pod(plan, spec, node, job_pods),
                on_its_node=True,
            ),
        },
    }


def _passed_on(notes: dict[str, str]) -> dict[str, str]:
    private = "cattle.io/", "kubectl.kubernetes.io/"
    return {key: value for key, value in notes.items() if not any(each in key for each in private)}


def _pod(plan: Plan, spec: PlanSpec, node: Object, job_pods: JobPods) -> Manifest:
    rivals = {_EXCLUSIVE_LABEL: "true"} if spec.exclusive else {PLAN_LABEL: plan.name}
    about = [
        {"path": each, "fieldRef": {"fieldPath": f"metadata.{each}"}} for each in ("labels", "annotations")
    ]
    return {
        "hostIPC": True,
        "hostPID": True,
        "hostNetwork": True,
        "dnsPolicy": "ClusterFirstWithHostNet",
        "serviceAccountName": spec.service_account_name,
        "restartPolicy": "Never",
        "nodeSelector": {HOSTNAME_LABEL: node.metadata.labels[HOSTNAME_LABEL]},
        "affinity": {
            "podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [per_node(rivals)]}
        },
        "tolerations": [_CORDONED, *spec.tolerations],
        "volumes": [
            {"name": "host-root", "hostPath": {"path": "/", "type": "Directory"}},
            {"name": "pod-info", "downwardAPI": {"items": about}},
        ],
        "initContainers": _preparation(spec, node, job_pods),
        "containers": [_upgrade(plan, spec)],
    }


def _preparation(spec: PlanSpec, node: Object, job_pods: JobPods) -> list[Manifest]:
    if drain := spec.drain:
        switches = {
            "--force": drain.force,
            "--ignore-daemonsets": drain.ignore_daemon_sets,
            "--delete-emptydir-data": drain.delete_emptydir_data,
        }
        flags = [f"--timeout={timeout_s(drain)}", *(flag for flag, on in switches.items() if on)]
        return [program_container("drain", job_pods, "drain", node.name, *flags)]
    return [program_container("cordon", job_pods, "drain", node.name, "--cordon-only")] if spec.cordon else []


def _upgrade(plan: Plan, spec: PlanSpec) -> Manifest:
    image, version = spec.upgrade.image, plan.status.latest_version
    of_pod = {"NODE_NAME": "spec.nodeName", "POD_NAME": "metadata.name", "POD_UID": "metadata.uid"}
    of_plan = {"NAME": plan.name, "LATEST_HASH": plan.status.latest_hash, "LATEST_VERSION": version}
    return {
        "name": "upgrade",
        "image": image if "@" in image or image_tag(image) else f"{image}:{version}",
        "imagePullPolicy": "IfNotPresent",
        "command": spec.upgrade.command,
        "env": [
            *field_variables({f"SYSTEM_UPGRADE_{name}": path for name, path in of_pod.items()}),
            *msgspec.to_builtins(spec.upgrade.envs),
            *({"name": f"SYSTEM_UPGRADE_PLAN_{name}", "value": value} for name, value in of_plan.items()),
        ],
        "securityContext": {"privileged": True, "capabilities": {"add": ["SYS_BOOT"]}},
        "volumeMounts": [
            {"name": "host-root", "mountPath": "/host"},
            {"name": "pod-info", "mountPath": "/run/system-upgrade/pod", "readOnly": True},
        ],
    }
