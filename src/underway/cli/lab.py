"""These are the `lab` commands. They import the lab only when run, so that other commands start quickly."""

import os
import signal
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from underway.cli.options import DEFAULTS, Options

if TYPE_CHECKING:
    from underway.lab import Lab

_OUTCOMES = {"kill": "Killed", "freeze": "Froze", "cut": "Cut off", "heal": "Healed"}


def up(*, clusters: int = 1, nodes: int = 3, upgradable: bool = False, options: Options = DEFAULTS) -> None:
    """Start a real Kubernetes on this machine, in namespaces of its own. Needs root.

    Example: `underway lab up --clusters 2 --nodes 3`

    Args:
        clusters: How many separate clusters to start.
        nodes: How many nodes each cluster has.
        upgradable: Start at an earlier OS and Kubernetes, with a registry that has the images to upgrade
            them.
    """
    from underway.lab import start_lab

    # Being told to stop cleans up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    lab = start_lab(clusters, nodes, upgradable=upgradable)
    started = [
        {"name": name, "nodes": members, "kubeconfig": str(lab.kubeconfig(name))}
        for name, members in lab.clusters.items()
    ]
    lines = [f"Cluster {name} is up: {', '.join(members)}" for name, members in lab.clusters.items()]
    options.emit({"clusters": started}, "\n".join([*lines, "Try: underway lab exec -- kubectl get nodes"]))


def down(*, options: Options = DEFAULTS) -> None:
    """Remove the lab with all its data, or whatever a crash has left of one.

    Example: `underway lab down`
    """
    from underway.lab import lab_remains, stop_lab

    removed = bool(lab_remains())
    stop_lab()
    options.emit({"removed": removed}, "The lab is down." if removed else "No lab was up for this user.")


def exec_(
    *command: Annotated[str, Parameter(allow_leading_hyphen=True)],
    cluster: str | None = None,
    options: Options = DEFAULTS,
) -> None:
    """Run a command in the lab's network, with KUBECONFIG, kubectl and helm ready.

    Example: `underway lab exec -- kubectl get nodes`
    Example: `underway lab exec --cluster c2 -- bash`

    Args:
        command: The command and its arguments, after `--`.
        cluster: The cluster to enter: c1, c2 and so on. The default is the first.
    """
    from underway.lab import LabError

    if not command:
        raise LabError("Name a command, as in: underway lab exec -- kubectl get nodes")
    lab = _running_lab()
    argv = lab.command(command, cluster)
    # Python ignores these, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execvpe(argv[0], argv, lab.environment(cluster))


def fault(
    kind: Literal["kill", "freeze", "cut", "heal"],
    name: str,
    /,
    *,
    cluster: str | None = None,
    options: Options = DEFAULTS,
) -> None:
    """Kill, freeze or cut off an engine, a node or a cluster, or heal it.

    Example: `underway lab fault cut c1-n2`
    Example: `underway lab fault heal c1-n2`

    Args:
        kind: What to do.
        name: An engine (s1-e1), a node (c1-n2), a cluster (c1) or its API server (c1-api). Without -n, an
            engine may be in any namespace.
        cluster: The cluster that has the engine. The default is any.
    """
    _running_lab().fault(kind, name, options.namespace, cluster)
    options.emit({"fault": kind, "name": name}, f"{_OUTCOMES[kind]} {name}.")


def _running_lab() -> "Lab":
    from underway.lab import LabError, running_lab

    lab = running_lab()
    if lab is None:
        raise LabError("No lab is up for this user. As root, `underway lab up` starts one.")
    return lab
