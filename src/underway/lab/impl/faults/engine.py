"""This module injects faults into an engine.

Each lasting fault leaves a note in its node's folder, and healing needs only that note.
"""

import os
import re
import signal
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from underway.drivers import DATA_VARIABLE
from underway.lab.errors import LabError
from underway.lab.impl.faults.cut import Cut
from underway.lab.impl.faults.roster import Engine
from underway.lab.impl.layout import Cluster, Node
from underway.lab.impl.machine import Machine
from underway.lab.impl.network import Namespace
from underway.lab.impl.pods import Pod, find_pod
from underway.lab.impl.shell import wait_until

_NOTES = "faults"
_PID_FILE = "dev/shm/underway/pid"
_INNERMOST_PID = re.compile(r"^NSpid:.*\s(\d+)$", re.MULTILINE)
_RESTART_SECONDS = 3
_STOPPED_OR_DEAD = "TtZX"
_STOP_SECONDS = 1


def faulted_engines(cluster: Cluster) -> list[Engine]:
    """Return the engines that were frozen or cut off, and not healed since. Their pods may be gone."""
    notes = (note for node in cluster.nodes for note in (node.folder / _NOTES).glob("*"))
    return [Engine(*note.name.split(",")) for note in notes]


@dataclass(frozen=True)
class EngineFaults:
    cluster: Cluster
    engine: Engine
    nft: Path

    def kill(self) -> None:
        if (pod := self._pod(self.cluster.nodes)) and (engine := _engine_process(pod)):
            _send(signal.SIGKILL, [engine])

    def freeze(self) -> None:
        def stopped() -> bool:
            pod = self._running_pod()
            self._leave_note(pod.node)
            return (engine := _engine_process(pod)) is not None and _stop_tree(engine)

        # The engine may be between two starts.
        wait_until(stopped, f"{self.engine.name} to have a process to freeze", timeout=_RESTART_SECONDS)

    def cut(self) -> None:
        pod = self._running_pod()
        try:
            link = pod.link_on_node()
        except OSError:
            raise self._not_running() from None
        self._leave_note(pod.node)
        # Cut the node's side of the link. Inside the pod, a sender would be told of the drop.
        self._cut(pod.node).make(arriving=f"iif {link}", leaving=f"oif {link}")

    def heal(self) -> None:
        for node in self.cluster.nodes:
            if self._note(node).exists():
                self._cut(node).lift()
                if pod := self._pod([node]):
                    # Wake every process: the children of an engine killed meanwhile are no longer its own.
                    _send(signal.SIGCONT, pod.processes)
                self._note(node).unlink(missing_ok=True)

    def _pod(self, nodes: Iterable[Node]) -> Pod | None:
        machines = (Machine(self.cluster, node) for node in nodes)
        return find_pod(machines, self.engine.namespace, self.engine.pod)

    def _running_pod(self) -> Pod:
        if pod := self._pod(self.cluster.nodes):
            return pod
        raise self._not_running()

    def _not_running(self) -> LabError:
        return LabError(f"The pod {self.engine.pod} of {self.engine.name} is not running on any node.")

    def _cut(self, node: Node) -> Cut:
        return Cut(self.nft, Namespace.of(node), "inet", f"{self.engine.namespace}/{self.engine.pod}")

    def _note(self, node: Node) -> Path:
        return node.folder / _NOTES / f"{self.engine.namespace},{self.engine.name},{self.engine.pod}"

    def _leave_note(self, node: Node) -> None:
        self._note(node).parent.mkdir(exist_ok=True)
        self._note(node).touch()


def _engine_process(pod: Pod) -> int | None:
    for pid in pod.processes:
        process = Path(f"/proc/{pid}")
        with suppress(OSError):  # it has ended, or its container names no engine
            # A user's own engine is process 1 of the container that has the data.
            own = f"\0{DATA_VARIABLE}=".encode() in b"\0" + (process / "environ").read_bytes()
            recorded = "1" if own else (process / "root" / _PID_FILE).read_text().strip()
            if _INNERMOST_PID.findall((process / "status").read_text()) == [recorded]:
                return pid
    return None


def _send(number: signal.Signals, processes: Iterable[int]) -> list[int]:
    """Signal the processes, and return those that were still there."""
    reached = []
    for pid in processes:
        with suppress(ProcessLookupError):
            os.kill(pid, number)
            reached.append(pid)
    return reached


def _stop_tree(ancestor: int) -> bool:
    """Stop a process and its descendants, and return whether the ancestor was there.

    Each may have a session of its own. Children are listed only once their parents can fork no more.
    """
    generation = _send(signal.SIGSTOP, [ancestor])
    found = bool(generation)
    while generation:
        _await_stop(generation)
        generation = _send(signal.SIGSTOP, _children(generation))
    return found


def _await_stop(processes: Collection[int]) -> None:
    def stopped() -> bool:
        return all(_state_and_parent(pid)[0] in _STOPPED_OR_DEAD for pid in processes)

    # On a frozen node the signal stays pending, and nothing forks either.
    with suppress(LabError):
        wait_until(stopped, "the processes to stop", timeout=_STOP_SECONDS)


def _children(parents: Collection[int]) -> list[int]:
    everyone = (int(folder.name) for folder in Path("/proc").glob("[0-9]*"))
    return [pid for pid in everyone if _state_and_parent(pid)[1] in parents]


def _state_and_parent(pid: int) -> tuple[str, int]:
    try:
        state, parent, _ = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split(maxsplit=2)
    except (OSError, ValueError):
        return "X", 0
    return state.decode(), int(parent)
