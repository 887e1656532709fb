"""This module finds out whether an engine that does not answer is busy, has stopped, or keeps exiting."""

import asyncio
import contextlib
from collections.abc import Callable

from underway.agent.engine.impl.children import components, pod_name
from underway.agent.engine.impl.credentials import SharedSecret
from underway.agent.engine.impl.dependencies import Dependencies
from underway.agent.engine.impl.exits import IN_A_ROW, POST_MORTEM, PostMortem, last_words
from underway.agent.engine.impl.pod_states import own_statuses
from underway.agent.engine.impl.process_one import hurry_command
from underway.agent.engine.impl.tasks import run_script
from underway.api import Engine, names
from underway.clusters.link.messages import Exits
from underway.core import Backoff, Lateness, Refused, Unavailable, presence
from underway.core.kube import Pod
from underway.drivers import EngineState

_WELL_AFTER_S = 20.0
_EXEC_S = 5.0


class Outage:
    def __init__(self, name: str, deps: Dependencies, secret: SharedSecret, lateness: Lateness) -> None:
        self._name = name
        self._deps = deps
        self._secret = secret
        self._lateness = lateness
        self._answers = 0
        self._answered_in = ""
        """This is the version of the pod that was known at the engine's last answer."""
        self._incarnation: tuple[str, float] = "", 0.0
        self._presence = "listening"
        self._well = False
        self._busy_since = 0.0
        self._inquiry: asyncio.Task[None] | None = None
        self.busy_s: float | None = None
        self.halted = False
        self._exits: Exits | None = None
        self._exits_in = ""
        self._forgiven = "", 0

    @property
    def exits(self) -> Exits | None:
        """Return the engine's exits in its present pod. Those in an earlier pod say nothing of this one."""
        pod = self._pod
        return self._exits if pod and pod.metadata.uid == self._exits_in and not pod.deleting else None

    def stopwatch(self) -> Callable[[], float]:
        """Return a function that gives the time since this call, less any stalls of the agent itself."""
        began_at = self._punctual_time()
        return lambda: max(0.0, self._punctual_time() - began_at)

    def answered(self, state: EngineState) -> None:
        now, pod, (known, since) = self._deps.clock.now(), self._pod, self._incarnation
        self._answers, self._answered_in = self._answers + 1, pod.metadata.resource_version if pod else ""
        self.busy_s, self.halted, self._presence = None, False, "listening"
        if state.incarnation != known:
            self._incarnation, since = (state.incarnation, now), now
            # The engine may die each time only after it has answered.
            if known:
                self._inquire()
        self._well = not state.loading and now - since >= _WELL_AFTER_S
        if self._well:
            self._exits = None

    async def failed(self, silent_s: float) -> None:
        """Note an attempt that got no answer, and look at whether the engine is still there."""
        engine, pod, self._well = self._deps.engines.get(self._name), self._pod, False
        if engine is None or pod is None:
            self.busy_s = None
            return
        port = self._deps.drivers[engine.spec.driver].port(engine.spec)
        self._presence = await presence(pod.status.pod_ip, port) if pod.status.pod_ip else "unreachable"
        listening = self._presence == "listening"
        if self.busy_s is None:
            self._busy_since = self._punctual_time() - silent_s
        self.busy_s = self._punctual_time() - self._busy_since if listening else None
        # The kubelet's word counts only if it is news since the last answer.
        if not listening and _nothing_runs(pod) and pod.metadata.resource_version != self._answered_in:
            self.halted = True
        # An engine that is known to have stopped on purpose would only cost an exec each second.
        stopped = engine.status.starter is None and (self.halted or not engine.status.losses)
        if self._presence == "closed" and (components(engine) or not stopped):
            self._inquire()

    async def on_dead_node(self, engine: Engine, pod: Pod) -> bool:
        """Tell whether the node is known to be dead, and still is. A login is then not worth its timeout."""
        if not (pod.status.pod_ip and self._deps.node_is_dead(pod.spec.node_name)):
            return False
        port = self._deps.drivers[engine.spec.driver].port(engine.spec)
        return await presence(pod.status.pod_ip, port) == "unreachable"

    def close(self) -> None:
        if self._inquiry:
            self._inquiry.cancel()

    @property
    def _pod(self) -> Pod | None:
        return self._deps.pods.get(pod_name(self._name))

    def _punctual_time(self) -> float:
        return self._deps.clock.now() - self._lateness.total_s()

    def _inquire(self) -> None:
        if self._inquiry is None or self._inquiry.done():
            self._inquiry = asyncio.create_task(self._keep_looking())

    async def _keep_looking(self) -> None:
        """Look into the engine's exits until there are none to report.

        The first look waits, so that it costs a failover nothing.
        """
        pauses = Backoff(first_s=1.0, cap_s=3.0)
        while True:
            await asyncio.sleep(pauses.next_s())
            engine, pod = self._deps.engines.get(self._name), self._pod
            if engine is None or pod is None or self._well or self._presence == "unreachable":
                self._exits = None
                return
            self._exits, self._exits_in = self.exits, pod.metadata.uid
            with contextlib.suppress(Unavailable, Refused):
                await (self._ask_kubelet if components(engine) else self._ask_process_one)(engine, pod)
            # While the engine is down, each failed probe asks for another look.
            if self.exits is None:
                return

    async def _ask_process_one(self, engine: Engine, pod: Pod) -> None:
        kube, answers = self._deps.kube, self._answers
        found = PostMortem.read(await run_script(kube, pod.name, POST_MORTEM, _EXEC_S))
        self.halted = self.halted or (found.halted and answers == self._answers)
        if self.exits and self.exits.cause == "DiskFull" and not found.full:
            # The cause is gone, so the engine need not sit out its backoff.
            self._forgiven = pod.metadata.uid, found.count
            await kube.execute(pod.name, names.ENGINE_CONTAINER, hurry_command(), _EXEC_S)
        if found.count < IN_A_ROW or (pod.metadata.uid, found.count) == self._forgiven:
            self._exits = None
        elif self.exits is None or self.exits.count != found.count:
            self._exits = found.explained(await self._last_words(engine, pod, names.ENGINE_CONTAINER))

    async def _ask_kubelet(self, engine: Engine, pod: Pod) -> None:
        """Read the exits from the pod's status.

        A user's own engine has no process 1 of ours, so the kubelet restarts it and counts.
        """
        worst = max(own_statuses(pod), key=lambda each: each.restart_count, default=None)
        end = worst and worst.last_exit
        count = worst.restart_count + 1 if worst else 0
        if not (worst and end and count >= IN_A_ROW and (self.exits or not worst.state.running)):
            self._exits = None
        elif self.exits is None or self.exits.count != count:
            words = await self._last_words(engine, pod, worst.name) or f"exit code {end.exit_code}"
            self._exits = Exits(count, "Memory" if end.reason == "OOMKilled" else "Error", words)

    async def _last_words(self, engine: Engine, pod: Pod, container: str) -> str:
        """Return the telling lines of the engine's log, or nothing if the log may not be read.

        In an upgrade, the agent starts before it has the right to read logs.
        """
        with contextlib.suppress(Refused):
            log = await self._deps.kube.log_tail(pod.name, container)
            return last_words(log, await self._secret.passwords_in(engine, pod))
        return ""


def _nothing_runs(pod: Pod) -> bool:
    return not pod.deleting and not any(each.state.running for each in own_statuses(pod))
