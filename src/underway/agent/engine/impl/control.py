"""This module holds the agent's one connection to an engine.

Every probe and every call goes through that connection, in order. A new connection first ends all earlier
ones in the engine, and only then reads the highest revision from the API server. So whatever a deposed agent
still does, it does before that, or not at all.
"""

import asyncio
import contextlib
import dataclasses
import math
from collections.abc import Awaitable, Callable, Sequence
from typing import Literal

from msgspec.structs import replace

from underway.agent.engine.impl.certificate import ShownCertificate
from underway.agent.engine.impl.children import order_of, pod_name, tls_port_of
from underway.agent.engine.impl.credentials import NoCredentials, SharedSecret
from underway.agent.engine.impl.dependencies import Dependencies
from underway.agent.engine.impl.intake import Intake
from underway.agent.engine.impl.outage import Outage
from underway.agent.engine.impl.pod_states import not_running
from underway.agent.engine.impl.tasks import not_set_aside, report_erased, run_script
from underway.agent.engine.impl.view import ControlView
from underway.api import Engine, EngineSpec
from underway.clusters.link.messages import Admit, Assume, Await, Probe, Redial, WriteStamp
from underway.core import Backoff, Lateness, LoopBatcher, Mailbox, Pace, Refused, Unavailable
from underway.core.kube import Pod, urgent
from underway.drivers import Access, Accounts, EngineState, SelfManagedSession, Session, Vitals

_PROBE_S = 0.25
_STEADY = Pace(shortest_s=_PROBE_S, longest_s=1.5, items_per_s=400)
"""The more engines there are, the less often a steady one is probed.

A crash breaks the connection, so only a silent engine is noticed later for that. The longest interval, and
the second that an answer may take, must pass before the masters call a report stale.
"""
_URGENT_S = 2.0
"""For this long after an active is lost, a failover may be waiting to see it again."""
_AWAIT_S = 0.2
_REDIAL_S = 0.7
_POLL_S = 0.001
_SCRIPT_S = 1.5
_VITALS_S = 60.0
"""The health checker reads the vitals more often than this, unless it is away."""

News = Literal["none", "changed", "answers"]
"""A probe is "none" if a steady engine has only advanced, and "answers" if it has just begun to answer."""


class ProbeQueues:
    """Engines wait in these queues to be probed. One in trouble does not wait behind healthy ones."""

    def __init__(self) -> None:
        self.routine = LoopBatcher(per_turn=8)
        self.pressing = LoopBatcher(per_turn=8)


class EngineControl:
    def __init__(
        self,
        name: str,
        deps: Dependencies,
        secret: SharedSecret,
        queues: ProbeQueues,
        intake: Intake,
        lateness: Lateness,
        on_news: Callable[[News], None],
    ) -> None:
        """`on_news` is told of each probe."""
        self._name = name
        self._deps = deps
        self._on_news = on_news
        self._mailbox = Mailbox(f"control-{name}")
        self._secret = secret
        self._queues = queues
        self._intake = intake
        self._outage = Outage(name, deps, secret, lateness)
        self._joins = 0
        self._queued = self._at_front = False
        self._urgent_until = -math.inf
        self._session: Session | None = None
        self._pod_uid = ""
        self._configured: tuple[EngineSpec, str | None] | None = None
        self._accounts: Accounts | None = None
        self._certificate: ShownCertificate | None = None
        self._admitted = 0
        self._read_at_revision = 0
        self._state: EngineState | None = None
        self._problem = ""
        self._probed_at: float | None = None
        self._due_at = 0.0
        self._silent_s = 0.0
        self._slowest_s = 0.0
        self._vitals: tuple[Vitals, float] | None = None
        self._break_watcher: asyncio.Task[None] | None = None
        # A crashed engine is back within moments, and clients wait until it is seen to be closed.
        self._redial = Backoff(first_s=0.01, cap_s=_PROBE_S)

    def probe(self) -> Probe | None:
        if self._probed_at is None:
            return None
        engine, outage = self._deps.engines.get(self._name), self._outage
        # The stored revision of an engine that is down may be all that tells of a forced failover.
        stored = engine.status.revision if engine and self._state is None else 0
        return Probe(
            age_s=self._deps.clock.now() - self._probed_at,
            revision=max(self._read_at_revision, stored),
            state=self._state,
            problem=self._problem,
            silent_s=self._silent_s,
            busy_s=outage.busy_s,
            halted=outage.halted,
            exits=outage.exits,
        )

    def view(self) -> ControlView:
        state, (configured, refusal) = self._state, self._configured or (None, None)
        return ControlView(
            answering_pod=self._pod_uid if state else None,
            problem=self._problem,
            loading=state is not None and state.loading,
            followers=len(state.posture.followers) if state else 0,
            configured=configured,
            refusal=refusal,
            joins=self._joins,
        )

    async def probe_now(self) -> None:
        self._queues.pressing.soon(self._reach_the_front)

    async def perform(self, call: Admit | Assume | WriteStamp | Await | Redial) -> None:
        await self._mailbox.ask(lambda: self._perform(call))

    async def vitals(self) -> Vitals:
        async def read() -> Vitals:
            if self._session is None:
                raise Unavailable(self._problem)
            self._vitals = await self._session.vitals(), self._deps.clock.now()
            return self._vitals[0]

        await self._queues.routine.turn()
        return await self._mailbox.ask(read)

    async def close_idle(self, hosts: Sequence[str]) -> int:
        async def close() -> int:
            if self._session is None:
                raise Unavailable(self._problem)
            return await self._session.close_idle(hosts)

        await self._queues.routine.turn()
        return await self._mailbox.ask(close)

    def last_vitals(self) -> Vitals | None:
        """Return the vitals as they were last read, if that was lately, and the engine has answered since."""
        vitals, read_at = self._vitals or (None, -math.inf)
        return vitals if self._deps.clock.now() - read_at < _VITALS_S else None

    async def stop(self) -> None:
        """Have the engine stop itself.

        This, `set_aside` and `position_at` work only for an engine whose session is a `SelfManagedSession`.
        """
        await self._mailbox.ask(lambda: self._self_managed().stop())

    async def set_aside(self) -> None:
        try:
            await self._mailbox.ask(lambda: self._self_managed().set_aside())
        except (Unavailable, Refused) as error:
            raise not_set_aside(self._name, str(error)) from error

    async def position_at(self, host: str) -> int:
        return await self._self_managed().position_at(host)

    def _self_managed(self) -> SelfManagedSession:
        if not isinstance(self._session, SelfManagedSession):
            raise Unavailable(self._problem or "the engine has not answered yet")
        return self._session

    async def take_slowest_s(self) -> float:
        slowest_s, self._slowest_s = self._slowest_s, 0.0
        return slowest_s

    async def run(self) -> None:
        try:
            await self._mailbox.serve(self._turn)
        finally:
            self._outage.close()
            await self._disconnect()

    async def _turn(self) -> float | None:
        if self._at_front:
            self._at_front = False
            await self._probe()
        if (early_s := self._due_at - self._deps.clock.now()) > 0:
            return max(_POLL_S, early_s)
        if not self._queued:
            self._queued = True
            steady = self._state is not None and self._state.steady
            (self._queues.routine if steady else self._queues.pressing).soon(self._reach_the_front)
        return None

    def _reach_the_front(self) -> None:
        self._queued, self._at_front = False, True
        self._mailbox.wake()

    async def _probe(self) -> None:
        began_at = self._deps.clock.now()
        silent_s = self._outage.stopwatch()
        try:
            # A connection that works is better evidence than anything that Kubernetes says of the pod.
            if self._session is None:
                with urgent() if began_at < self._urgent_until else contextlib.nullcontext():
                    await self._connect()
                # A list may have answered many engines' connections at once.
                await self._queues.pressing.turn()
            asked_at = self._deps.clock.now()
            if not (await self._exchange(self._configure)).loading:
                self._slowest_s = max(self._slowest_s, self._deps.clock.now() - asked_at)
        except _OwnTrouble:
            self._due_at = self._deps.clock.now() + _PROBE_S
        except (Unavailable, Refused) as error:
            # A failed exchange has been counted already.
            if self._probed_at is None or self._probed_at < began_at:
                await self._lose(str(error), silent_s())

    async def _configure(self, session: Session) -> EngineState:
        """Apply the accounts and the settings, and return the engine's state.

        This happens before the state is first reported, so that an engine is never opened without its
        settings.
        """
        if (accounts := self._secret.accounts()) and accounts is not self._accounts:
            await session.keep_accounts(accounts)
            self._accounts = accounts
        state, engine = await session.state(), self._deps.engines.get(self._name)
        if engine and not state.loading and not (self._configured and self._configured[0] == engine.spec):
            try:
                await session.configure(engine.spec)
                self._configured = engine.spec, None
            except Refused as error:
                self._configured = engine.spec, str(error)
            # What was read of the users is from before these settings.
            state = await session.state()
        if self._certificate and state.steady:
            await self._certificate.renew_if_due(session, self._secret.certificate())
        return state

    async def _perform(self, call: Admit | Assume | WriteStamp | Await | Redial) -> None:
        if isinstance(call, Await):
            wanted = call.position
            await self._await(lambda state: state.writable if wanted is None else state.position >= wanted)
            return
        if isinstance(call, Redial):
            if self._session and self._state and self._state.posture.mode == "following":
                await self._session.redial()
                await self._await(lambda state: state.linked, _REDIAL_S)
            return
        if self._state is None:
            raise Unavailable(f"{self._name}: {self._problem}")
        if call.revision < self._admitted:
            raise Refused(
                f"{self._name} has seen revision {self._admitted}, so a call of {call.revision} is late"
            )
        if not isinstance(call, Admit) and call.incarnation != self._state.incarnation:
            raise Refused(f"{self._name} has restarted since the call was decided")
        following = self._state.posture.mode == "following"
        if following and isinstance(call, Assume) and call.posture.mode == "fenced":
            raise Refused(f"{self._name} follows its successor already, so its fence is late")
        if isinstance(call, Admit) and call.prepare and self._session:
            await self._session.prepare()
        await self._store_revision(call.revision)
        self._admitted = call.revision
        match call:
            case Assume(posture=posture, awaited=awaited):
                await self._exchange(lambda session: session.apply_posture(posture, awaited))
            case WriteStamp(stamp=stamp):
                await self._exchange(lambda session: session.stamp(stamp))
            case Admit():
                await self._exchange(lambda session: session.state())

    async def _await(self, reached: Callable[[EngineState], bool], at_most_s: float = _AWAIT_S) -> None:
        deadline = self._deps.clock.now() + at_most_s
        while True:
            state = await self._exchange(lambda session: session.state())
            if reached(state) or self._deps.clock.now() >= deadline:
                return
            await asyncio.sleep(_POLL_S)

    async def _exchange(self, talk: Callable[[Session], Awaitable[EngineState]]) -> EngineState:
        if self._session is None:
            raise Unavailable(f"{self._name}: {self._problem}")
        silent_s = self._outage.stopwatch()
        try:
            state = await talk(self._session)
        except Unavailable as error:
            await self._lose(str(error), silent_s())
            raise
        except Refused:
            # Part of the refused call may have been done.
            await self._exchange(self._state_after_refusal)
            raise
        if self._certificate and (expired := self._certificate.obstacle):
            state = replace(state, obstacle=state.obstacle or expired)
        self._redial.reset()
        self._outage.answered(state)
        self._note(state, "", self._steady_s() if state.steady else _PROBE_S)
        return state

    async def _state_after_refusal(self, session: Session) -> EngineState:
        try:
            return await session.state()
        except Refused as error:
            # Only a login is ever refused here, by a server that was starting when the session began.
            raise Unavailable(str(error)) from error

    async def _connect(self) -> None:
        deps = self._deps
        engine, pod = deps.engines.get(self._name), deps.pods.get(pod_name(self._name))
        if engine is None or pod is None or pod.status.pod_ip is None:
            raise Unavailable(not_running(pod) or "the Engine is gone")
        if await self._outage.on_dead_node(engine, pod):
            raise Unavailable(f"its node {pod.spec.node_name} does not answer")
        driver, host = deps.drivers[engine.spec.driver], pod.status.pod_ip
        try:
            trust = await self._secret.trust(engine, pod)
            access = Access(self._name, host, {}, engine.spec, self._shell, trust, self._secret.accounts())
            self._session = await self._secret.log_in(
                engine, pod, lambda known: driver.connect(dataclasses.replace(access, credentials=known))
            )
        except NoCredentials as error:
            self._problem = str(error)
            raise _OwnTrouble(str(error)) from error
        self._pod_uid, self._configured, self._accounts = pod.metadata.uid, None, None
        self._certificate = (
            ShownCertificate(host, tls_port_of(driver, engine), trust, deps.clock) if trust else None
        )
        self._break_watcher = asyncio.create_task(self._probe_when_broken(self._session))
        try:
            stored = await self._intake.reread(self._name)
        except (Unavailable, Refused) as error:
            await self._disconnect()
            raise _OwnTrouble(str(error)) from error
        self._admitted = max(self._admitted, stored.status.revision if stored else 0)
        if stored:
            await self._erase_if_ordered(stored, pod)

    async def _shell(self, script: str) -> str:
        """Run a script in the engine's pod, unless the engine is held stopped.

        Such an engine would otherwise cost an exec at every probe.
        """
        engine, pod = self._deps.engines.get(self._name), self._deps.pods.get(pod_name(self._name))
        # A pod that is ending counts as lost, though its engine is still to be switched over.
        if engine is None or (engine.status.starter is None and not (pod and pod.deleting)):
            raise Unavailable("the engine has not been started")
        return await run_script(self._deps.kube, pod_name(self._name), script, _SCRIPT_S)

    async def _erase_if_ordered(self, engine: Engine, pod: Pod) -> None:
        """Erase the engine's data if a reseed is ordered.

        This happens before the state is first reported, so that nothing can rest on data that is about to go.
        `engine` was read after the session began, so a deposed agent cannot erase the data a second time.
        """
        order = engine.spec.order
        if order and order.action == "Reseed" and order_of(pod) == order.id != engine.status.reseeded:
            await self._self_managed().erase()
            await self._deps.engines.patch_status(self._name, {"status": {"reseeded": order.id}})
            report_erased(self._deps, engine)

    async def _store_revision(self, revision: int) -> None:
        engine = self._deps.engines.get(self._name)
        if engine and engine.status.revision < revision:
            try:
                await self._deps.engines.patch_status(self._name, {"status": {"revision": revision}})
            except (Unavailable, Refused) as error:
                raise _OwnTrouble(f"cannot store the revision of {self._name}: {error}") from error

    async def _probe_when_broken(self, session: Session) -> None:
        await session.broken()
        self._intake.hurry(self._name)
        await self.probe_now()

    async def _lose(self, problem: str, silent_s: float) -> None:
        self._intake.hurry(self._name)
        await self._disconnect()
        if self._state and self._state.writable:
            self._urgent_until = self._deps.clock.now() + _URGENT_S
        await self._outage.failed(silent_s)
        self._silent_s = silent_s
        pod = self._deps.pods.get(pod_name(self._name))
        self._note(None, problem, self._redial.next_s() if pod else self._steady_s())

    def _steady_s(self) -> float:
        return _STEADY.interval_s(self._deps.engines.count())

    async def _disconnect(self) -> None:
        session, self._session, self._vitals = self._session, None, None
        if self._break_watcher:
            self._break_watcher.cancel()
        if session:
            await session.close()

    def _note(self, state: EngineState | None, problem: str, next_probe_s: float) -> None:
        began = state is not None and (self._state is None or self._state.loading > state.loading)
        was_linked = self._state and self._state.linked
        if state and state.linked and not was_linked and self._probed_at is not None:
            self._joins += 1
        before = self._state and self._state.without_positions()
        same = state and state.steady and state.without_positions() == before
        self._state, self._problem, self._probed_at = state, problem, self._deps.clock.now()
        self._read_at_revision, self._due_at = self._admitted, self._probed_at + next_probe_s
        if not (state and state.steady):
            self._intake.hurry(self._name)
        self._on_news("answers" if began else "none" if same else "changed")


class _OwnTrouble(Unavailable):
    """The API server or the Secret has failed us. The engine does not count as down for that."""
