"""This module builds the Plans that we write."""

import hashlib

from underway.api import GROUP, Object, image_tag, names
from underway.clusters.link.upgrades import NodeWork
from underway.core.kube import Manifest, literal
from underway.releases.controllers import PlanHome

PLAN_PREFIX = "underway-"
PLAN_LABELS = names.MANAGED_BY | {names.COMPONENT_LABEL: "node-upgrade"}
ADMISSION_LABEL = f"{GROUP}/admitted"
"""This label on a Node names the Plan that may upgrade it."""
CURRENT = "current"
"""This is the termination message of an OS upgrade that has found nothing to do."""

_JOB_DEADLINE_S = 3600
_DRAIN = {"timeout": "15m", "force": True, "ignoreDaemonSets": True, "deleteEmptydirData": True}

# A boot empties /run, so the note there tells an image that is only installed from one that runs.
# An exit before the host is down would pass for success, hence the sleep.
OS_SCRIPT = f"""\
set -euf
host=$1 last_words=$2 image=$UNDERWAY_GOAL
deployment=$host/etc/elemental/deployment.yaml reboot_due=$host/run/underway-reboot-due

installed() {{
  [ -f "$deployment" ] || return 1
  while read -r key value rest || [ -n "$key" ]; do
    value=${{value#[\\"\\']}}
    [ "$key ${{value%[\\"\\']}}" != "uri: oci://$image" ] || return 0
  done < "$deployment"
  return 1
}}

if ! installed; then
  : > "$reboot_due"
  upgrader "$image"
elif [ ! -e "$reboot_due" ]; then
  echo "This node runs $image."
  printf {CURRENT} > "$last_words"
  exit 0
fi
chroot "$host" reboot
sleep 600
echo "The node has not rebooted in ten minutes." >&2
exit 1
"""
_OS_COMMAND = ["/bin/sh", "-c", OS_SCRIPT, "upgrade", "/host", "/dev/termination-log"]


def is_ours(plan: Object) -> bool:
    return PLAN_LABELS.items() <= plan.metadata.labels.items()


def digest(*parts: str) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def plan_name(work: NodeWork, control_plane: bool) -> str:
    """Return a Plan's name. The controller's hash omits image and command, so the name must cover them."""
    group = "control-plane" if control_plane else "worker"
    return f"{PLAN_PREFIX}{work.phase}-{group}-{digest(work.goal, work.image, *work.command)}"


def version_of(work: NodeWork) -> str:
    if work.phase == "kubernetes":
        return work.goal
    tag = image_tag(work.goal)
    return tag if names.LABEL_VALUE.fullmatch(tag) else digest(work.goal)


def plan_manifest(work: NodeWork, control_plane: bool, drain: bool, home: PlanHome) -> Manifest:
    name = plan_name(work, control_plane)
    spec = {
        "version": version_of(work),
        "concurrency": 1,
        "exclusive": True,
        "nodeSelector": {"matchLabels": {ADMISSION_LABEL: name}},
        "serviceAccountName": home.account,
        "tolerations": [{"operator": "Exists"}],
        "jobActiveDeadlineSecs": _JOB_DEADLINE_S,
        "upgrade": _container(work),
    }
    return {
        "metadata": {"name": name, "namespace": home.namespace, "labels": PLAN_LABELS},
        "spec": spec | ({"drain": _DRAIN} if drain else {"cordon": True}),
    }


def without_drain_timeout(plan: Manifest) -> Manifest:
    """Return the Plan for System Upgrade Controller before v0.16.3. Its Job's deadline then ends a drain.

    That version wants a number, and the later ones hold too few nanoseconds for one form to suit both.
    """
    drain = {key: value for key, value in _DRAIN.items() if key != "timeout"}
    return plan | {"spec": plan["spec"] | {"drain": drain}}


def _container(work: NodeWork) -> Manifest:
    container = {"image": work.image, "envs": [{"name": "UNDERWAY_GOAL", "value": literal(work.goal)}]}
    if work.command:
        return container | {"command": [literal(word) for word in work.command]}
    if work.phase == "os":
        return container | {"command": _OS_COMMAND}
    return container
