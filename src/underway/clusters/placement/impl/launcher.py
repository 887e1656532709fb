"""A launcher is one sub-domain's task in the queue: its demand, the room that it holds, and its state."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import timedelta

from underway.api import EngineSpec, Home, NodeRule, timestamp
from underway.clusters.placement.constraints import Spot
from underway.clusters.placement.impl.offer_collector import Unplaced
from underway.clusters.placement.interface import Advice, Demand, Placed, QueueEntry, TaskState
from underway.clusters.placement.matching import Launch, Match
from underway.clusters.placement.needs import Needs, needs_of
from underway.clusters.placement.pods import Amounts
from underway.clusters.placement.refusals import Refusal
from underway.clusters.placement.surplus import needs_labels, surplus_ranks
from underway.core import Clock, Refused

Labels = Callable[[str, str | None], Mapping[str, str] | None]
"""This looks up a node's labels as last offered, by cluster and node name."""

_FIRST_DELAY_S = 1.0
_DELAY_FACTOR = 1.15
_LONGEST_DELAY_S = 300.0
_MAX_CAUSE_LENGTH = 500


@dataclass(frozen=True)
class Hold:
    """A hold is the room taken by a launch in flight, which offers do not show yet."""

    cluster: str
    node: str
    requests: Amounts


@dataclass(frozen=True)
class Delay:
    """A sub-domain waits for this delay after failed launches."""

    length_s: float
    until: float
    failures: Mapping[str, int]
    """This counts the failures in each cluster."""


def _after_failure(earlier: Delay | None, cluster: str | None, now: float) -> Delay:
    """Return the next delay. Failures that are further apart than the longest delay do not add up."""
    if earlier and now - earlier.until > _LONGEST_DELAY_S:
        earlier = None
    length_s = min(_LONGEST_DELAY_S, earlier.length_s * _DELAY_FACTOR) if earlier else _FIRST_DELAY_S
    failures = dict(earlier.failures) if earlier else {}
    if cluster:
        failures[cluster] = failures.get(cluster, 0) + 1
    return Delay(length_s, now + length_s, failures)


class Launcher:
    """A launcher's methods never wait, so it needs no mailbox."""

    def __init__(self, subdomain: str, labels: Labels, clock: Clock) -> None:
        self.subdomain = subdomain
        self.demand: Demand | None = None
        self.needs: Needs | None = None
        """The needs are None while the settings are malformed."""
        self.holds: dict[str, Hold] = {}
        self.backoff_until: float | None = None
        self._labels = labels
        self._clock = clock
        self._placed: tuple[Placed, ...] = ()
        """These are the demand's engines, each with its last known node if the demand names none."""
        self._home: Home | None = None
        self._refusal: Refusal | None = None
        self._wanted_nodes: Unplaced = {}
        self._surplus: tuple[tuple[str, ...], ...] | None = None
        self._delay: Delay | None = None
        self._failure = ""
        self._malformed = ""
        self._since = ""

    @property
    def subscribed(self) -> bool:
        return self._needs_home or self._needs_ranks

    @property
    def advice(self) -> Advice:
        refusal = self._malformed or (self._refusal.sentence if self._refusal else "")
        if self.backoff_until is not None:
            refusal = self._failure
        return Advice(home=self._home, refusal=refusal if self._short else "", surplus=self._surplus)

    def want(self, demand: Demand) -> bool:
        """Take the demand, and return whether it asks anything new."""
        before, placed = self.demand, tuple(map(self._with_last_node, demand.placed))
        other_settings = before is None or before.settings != demand.settings
        other_engine = before is None or (before.next, before.replacement) != (
            demand.next,
            demand.replacement,
        )
        news = other_settings or other_engine or placed != self._placed
        self.demand, self._placed = demand, placed
        if other_settings:
            self._delay = self.backoff_until = None
            try:
                self.needs, self._malformed = needs_of(demand.settings), ""
            except Refused as error:
                self.needs, self._malformed = None, str(error)
        if other_settings or other_engine:
            self._refusal = None
        if news:
            self._home = self._surplus = None
            if self._needs_ranks and not (self.needs and needs_labels(self.needs.constraints)):
                self.rank()
        in_flight = {(each.engine, each.cluster) for each in demand.placed if each.node is None}
        if self._home:
            in_flight.add((self._home.engine, self._home.cluster))
        self.holds = {
            engine: hold for engine, hold in self.holds.items() if (engine, hold.cluster) in in_flight
        }
        self._since = (self._since or timestamp(self._clock.date())) if self.state else ""
        return news

    def launch(self) -> Launch | None:
        """Return what the sub-domain wants of an offer, if anything."""
        if not (self._needs_home and self.demand and self.demand.next and self.needs):
            return None
        failures = self._delay.failures if self._delay else {}
        return Launch(
            engine=self.demand.next,
            needs=self.needs,
            others=self._spots(),
            failures=failures,
            replacement=self.demand.replacement,
        )

    def answered(self, launch: Launch, found: Match | Refusal) -> None:
        if isinstance(found, Refusal):
            self._refusal = found
            return
        self._home, self._refusal = found.home, None
        if found.node:
            self.holds[launch.engine] = Hold(
                found.home.cluster, found.node, launch.needs.in_cluster(found.home.cluster).requests
            )

    def wants_node(self, launch: Launch, rules: Mapping[str, tuple[NodeRule, ...]]) -> None:
        """Note what a new node must be like, in each cluster in which one would take the engine."""
        assert self.demand is not None
        self._wanted_nodes = {
            cluster: {
                launch.engine: EngineSpec(
                    **self.demand.settings.in_cluster(cluster).engine_settings(),
                    subdomain=self.subdomain,
                    nodes=nodes,
                )
            }
            for cluster, nodes in rules.items()
        }

    @property
    def unplaced(self) -> Unplaced:
        return self._wanted_nodes if self.state == "Unmatched" and self._refusal else {}

    def rank(self) -> None:
        if self._needs_ranks:
            self._surplus = surplus_ranks(self.needs.constraints if self.needs else (), self._spots())

    def give_up_home(self) -> None:
        if self._home:
            self.holds.pop(self._home.engine, None)
            self._home = None

    def failed(self, engine: str, why: str) -> None:
        homes = (*self._placed, *([self._home] if self._home else ()))
        cluster = next((each.cluster for each in homes if each.engine == engine), None)
        self.give_up_home()
        self.holds.pop(engine, None)
        self._delay = _after_failure(self._delay, cluster, self._clock.now())
        self.backoff_until, self._refusal = self._delay.until, None
        self._failure = f"the launch of {engine} failed, and the next backs off: {why[:_MAX_CAUSE_LENGTH]}"

    def retry(self) -> bool:
        had_backoff = self.backoff_until is not None
        self._delay = self.backoff_until = None
        return had_backoff

    @property
    def state(self) -> TaskState | None:
        """The state is None while the sub-domain waits for nothing."""
        if not self._short:
            return "Ranking" if self._needs_ranks else None
        if self.backoff_until is not None:
            return "BackingOff"
        if self._home:
            return "Launching"
        if self._refusal or self._malformed:
            return "Unmatched"
        return "Matching" if self._needs_home else "AwaitingEngine"

    def entry(self, next_round: float) -> QueueEntry | None:
        if (state := self.state) is None:
            return None
        due = next_round if self.subscribed else None
        if state == "BackingOff":
            due = self.backoff_until
        wait = None if due is None else timedelta(seconds=max(0, due - self._clock.now()))
        refusal = self._refusal or Refusal("")
        return QueueEntry(
            subdomain=self.subdomain,
            count=self._short,
            since=self._since,
            state=state,
            message=self.advice.refusal or self._doing(),
            next_attempt=None if wait is None else timestamp(self._clock.date() + wait),
            funnel=refusal.funnel,
            declines=refusal.declines,
            decline_count=refusal.decline_count,
        )

    def _doing(self) -> str:
        if self._home:
            return f"{self._home.engine} goes to cluster {self._home.cluster}"
        if self.demand and self.demand.next:
            return f"{self.demand.next} waits for the clusters' offers"
        if self._short:
            return "the next launch waits for an earlier engine to come up"
        return "it waits for the clusters' offers, to choose an engine to remove"

    @property
    def _short(self) -> int:
        if self.demand is None:
            return 0
        return max(self.demand.settings.engines - len(self._placed), int(self.demand.next is not None))

    @property
    def _needs_home(self) -> bool:
        wanted = self.demand and self.demand.next and self.needs
        return bool(wanted) and self._home is None and self.backoff_until is None

    @property
    def _needs_ranks(self) -> bool:
        return bool(
            self.demand and len(self._placed) > self.demand.settings.engines and self._surplus is None
        )

    def _with_last_node(self, placed: Placed) -> Placed:
        if placed.node is not None:
            return placed
        if (hold := self.holds.get(placed.engine)) and hold.cluster == placed.cluster:
            return Placed(placed.engine, placed.cluster, hold.node)
        same = (
            each for each in self._placed if (each.engine, each.cluster) == (placed.engine, placed.cluster)
        )
        return next(same, placed)

    def _spots(self) -> list[Spot]:
        return [
            Spot(each.engine, each.cluster, each.node, self._labels(each.cluster, each.node))
            for each in self._placed
        ]
