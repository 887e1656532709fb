"""What travels between the masters and an agent.

A call that changes an engine or a route carries the record's revision, so that a late one can do no harm.
"""

from typing import Literal

from msgspec import UNSET, Struct, UnsetType

from underway.api import AppliedConstraint, EnginePhase, EngineSpec, Forced, Layout
from underway.clusters.link.datasets import DatasetCall, DatasetNews
from underway.clusters.link.routers import RoutersReport
from underway.clusters.link.upgrades import ChartCall, NodeCall
from underway.drivers import ClientTls, EngineState, Posture, Stamp


class _Message(Struct, frozen=True, tag=True, omit_defaults=True):
    pass


class PutEngine(_Message, frozen=True):
    """Create the Engine, or give it this spec."""

    engine: str
    revision: int
    spec: EngineSpec
    layout: Layout = "compact"
    """Of a new one."""


class SetLayout(_Message, frozen=True):
    """Run the engine's roles in that way. The engine is not touched."""

    engine: str
    revision: int
    layout: Layout


class SetConstraints(_Message, frozen=True):
    """Place the engine's next pod by these. The one that it has stays."""

    engine: str
    revision: int
    constraints: tuple[AppliedConstraint, ...]


class DropEngine(_Message, frozen=True):
    """Stop the engine and remove it. Its volume stays."""

    engine: str
    revision: int


class SetBudget(_Message, frozen=True):
    """Open or close the engine's disruption budget."""

    engine: str
    revision: int
    evictable: bool


class SetAside(_Message, frozen=True):
    """Keep a copy of a closed engine's data on its volume, beside any earlier ones."""

    engine: str
    revision: int


class Admit(_Message, frozen=True):
    """Prepare for a switchover, and refuse lower revisions from now on. It takes both out of the pause."""

    engine: str
    revision: int
    prepare: bool = True


class Assume(_Message, frozen=True):
    engine: str
    revision: int
    incarnation: str
    posture: Posture
    awaited: tuple[str, ...] = ()
    """The engines that follow nobody now, and may come to follow this one."""


class WriteStamp(_Message, frozen=True):
    engine: str
    revision: int
    incarnation: str
    stamp: Stamp


class Await(_Message, frozen=True):
    """Answer as soon as the engine has reached `position`, or without one is writable; or else shortly."""

    engine: str
    position: int | None = None


class SetRoute(_Message, frozen=True):
    subdomain: str
    identity: str
    revision: int
    service_port: int
    address: str | None
    """None holds new connections."""
    tls: ClientTls | None = None
    """How clients must begin TLS, if at all. None leaves that as it is."""
    remote: str | None = None
    """The active, where it is in another cluster. Its address means nothing in this one."""
    draining: bool = False
    """A hold leaves the open sessions alone. They are closed when the route leads elsewhere."""


class SetReaders(_Message, frozen=True):
    """Where the sub-domain's read Service leads."""

    subdomain: str
    identity: str
    revision: int
    service_port: int
    tls: ClientTls
    addresses: tuple[str, ...]
    remote: tuple[str, ...] = ()
    """Engines in other clusters."""


class DropRoute(_Message, frozen=True):
    """With its readers and its tunnels."""

    subdomain: str


class Peer(Struct, frozen=True):
    """Another cluster. Its certificate has OU=<enrolment>, and the name *.<enrolment>.underway."""

    enrolment: str
    address: str | None
    """Its gateway, as `host:port` or `[IPv6]:port`. The host may be a name. None where it is not known."""


class SetPeers(_Message, frozen=True):
    """The only clusters that may pass the gateway."""

    peers: dict[str, Peer]


class SetPassages(_Message, frozen=True):
    """The ways through the gateway for one sub-domain."""

    subdomain: str
    port: int
    local: dict[str, str | None]
    """The engines here, with their addresses."""
    remote: dict[str, str]
    """The others, with their clusters."""


class SetCredentials(_Message, frozen=True):
    """As much of the sub-domain's Secret as this cluster needs."""

    subdomain: str
    entries: dict[str, str]

    def __repr__(self) -> str:
        return f"SetCredentials({self.subdomain})"


class RecallCredentials(_Message, frozen=True):
    """The hub has lost them. Answer with Recalled."""

    subdomain: str


class Recalled(Struct, frozen=True):
    """A sub-domain's passwords, as far as a cluster still has them: all or none."""

    passwords: dict[str, str]
    from_pod: bool = False
    """They are from an engine's environment, so the applications' may have been changed since."""

    def __repr__(self) -> str:
        return "Recalled()"


class SetCertificate(_Message, frozen=True):
    """For the signing request in the agent's report."""

    certificate: str


class MakeOffer(_Message, frozen=True):
    """Answer with an Offer."""


class SetBindable(_Message, frozen=True):
    """Only these namespaces may bind to it. It fails for as long as a Binding from any other is in force."""

    subdomain: str
    driver: str
    port: int
    namespaces: tuple[str, ...]
    tls: bool = False


EngineCall = (
    PutEngine
    | SetLayout
    | SetConstraints
    | DropEngine
    | SetBudget
    | SetAside
    | Admit
    | Assume
    | WriteStamp
    | Await
)
RouterCall = SetRoute | SetReaders | DropRoute | SetPeers | SetPassages
SiteCall = SetBindable | SetCredentials | RecallCredentials | SetCertificate | MakeOffer
Call = EngineCall | DatasetCall | RouterCall | NodeCall | ChartCall | SiteCall


class Exits(Struct, frozen=True):
    """An engine's process has ended several times in a row, each time soon after its start."""

    count: int
    cause: Literal["Memory", "DiskFull", "Error"]
    last_words: str
    """The lines of its log that tell most."""


class Probe(Struct, frozen=True):
    """The agent's last attempt to talk to an engine."""

    age_s: float
    revision: int
    """The highest revision that had been admitted when `state` was read."""
    state: EngineState | None
    problem: str = ""
    silent_s: float = 0.0
    """How long the failed attempt had waited for an answer."""
    busy_s: float | None = None
    """How long it has taken connections without answering. None where it answers, or is gone."""
    halted: bool = False
    """The process that last answered is known to have ended. Any later one has started closed."""
    exits: Exits | None = None


Stuck = Literal["", "Image", "Settings", "VolumeLost"]
"""What keeps an engine from starting, where waiting does not help."""


class EngineReport(_Message, frozen=True, kw_only=True):
    engine: str
    spec: EngineSpec
    phase: EnginePhase
    """Of this very spec: Pending until the engine-operator has seen it."""
    main_runs: bool = False
    """Its main component has started on this very spec, though a companion has not, or is lost."""
    detail: str = ""
    ailments: tuple[str, ...] = ()
    stuck: Stuck = ""
    set_aside: tuple[str, ...] = ()
    growing: bool = False
    """Its volume has yet to reach the size that its claim asks for."""
    deleting: bool = False
    ending: bool = False
    """Someone else has deleted or evicted its pod, which lingers for a few seconds."""
    displaced: bool = False
    """It is ending because Kubernetes clears its node."""
    cordoned: bool = False
    marked: bool = False
    """A release is about to upgrade a node of its pods, or is at it."""
    nodes: tuple[str, ...] = ()
    """Of all its pods."""
    constraints: tuple[AppliedConstraint, ...] | UnsetType | None = UNSET
    """As the masters last gave them. None until they have, and unset where the agent takes none."""
    labels: dict[str, str | None] = {}
    """Those of its node that the constraints read."""
    evictable: bool = False
    layout: Layout = "compact"
    absent_roles: tuple[str, ...] = ()
    node: str | None = None
    address: str | None = None
    detours: dict[str, str] = {}
    """Where it reaches each engine that is in another cluster."""
    forced: Forced | None = None
    """Until the hub has spoken to it again."""
    pending_template: str | None = None
    probe: Probe | None = None

    @property
    def runs(self) -> bool:
        return self.phase == "Running" or self.main_runs


class Repeats(_Message, frozen=True):
    """Reports that can wait a moment, together."""

    reports: tuple[EngineReport, ...]


class EngineGone(_Message, frozen=True):
    engine: str


class AgentReport(_Message, frozen=True, kw_only=True):
    version: str = ""
    gateway: str | None = None
    terminating: bool = False
    binds: bool = False
    """It has the rights that Bindings need."""
    renewal: str | None = None
    """A signing request, once its identity is due."""
    routers: RoutersReport = RoutersReport()


class AllReported(_Message, frozen=True):
    """Every engine has been reported once, so from here on absence means something."""


Notice = EngineReport | Repeats | EngineGone | DatasetNews | AgentReport | AllReported
