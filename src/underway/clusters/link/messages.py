"""These messages travel between the masters and an agent.

A call that changes an engine or a route carries the record's revision, so that a late one can do no harm.
"""

from typing import Literal

from msgspec import UNSET, Struct, UnsetType

from underway.api import AppliedConstraint, EnginePhase, EngineSpec, Forced, Layout, ServiceSettings
from underway.clusters.link.datasets import DatasetCall, DatasetNews
from underway.clusters.link.routers import RoutersReport
from underway.clusters.link.upgrades import ChartCall, NodeCall
from underway.drivers import Accounts, ClientTls, EngineState, Posture, Stamp


class _Message(Struct, frozen=True, tag=True, omit_defaults=True):
    pass


class PutEngine(_Message, frozen=True):
    """Create the Engine, or give it this spec."""

    engine: str
    revision: int
    spec: EngineSpec
    layout: Layout = "compact"
    """The layout applies only to a new Engine."""


class SetLayout(_Message, frozen=True):
    """Run the engine's roles in that way. The engine is not touched."""

    engine: str
    revision: int
    layout: Layout


class SetConstraints(_Message, frozen=True):
    """Place the engine's next pod by these constraints. Its present pod stays."""

    engine: str
    revision: int
    constraints: tuple[AppliedConstraint, ...]


class DropEngine(_Message, frozen=True):
    """Stop the engine and remove it."""

    engine: str
    revision: int
    with_volume: bool = False
    """Only a spare's volume is deleted."""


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
    """Prepare for a switchover, and refuse lower revisions from now on. Neither then adds to the pause."""

    engine: str
    revision: int
    prepare: bool = True


class Assume(_Message, frozen=True):
    engine: str
    revision: int
    incarnation: str
    posture: Posture
    awaited: tuple[str, ...] = ()
    """These engines follow nobody now, and may come to follow this one."""


class WriteStamp(_Message, frozen=True):
    engine: str
    revision: int
    incarnation: str
    stamp: Stamp


class Await(_Message, frozen=True):
    """Answer once the engine has reached `position`, or is writable if none is given.

    Answer shortly in any case.
    """

    engine: str
    position: int | None = None


class Redial(_Message, frozen=True):
    """Have a standby connect to its source anew. Answer once it has, and shortly in any case."""

    engine: str


class Successor(Struct, frozen=True):
    """This engine is expected to be the next active. The fields are as in `SetRoute`."""

    address: str
    remote: str | None = None
    encrypted: bool = False


class SetRoute(_Message, frozen=True):
    subdomain: str
    identity: str
    revision: int
    service_port: int
    address: str | None
    """With no address, the routers hold new connections."""
    tls: ClientTls | None = None
    """This says how clients must begin TLS, if at all. None leaves that as it is."""
    remote: str | None = None
    """This names the active if it is in another cluster, since its address means nothing in this one."""
    draining: bool = False
    """If this is set, a hold leaves open sessions alone. They are closed when the route leads elsewhere."""
    offer: ClientTls = ""
    """This says how clients may begin TLS, and how an engine with a certificate takes it."""
    encrypted: bool = False
    """The active has a certificate, and is reached only by TLS. `address` is still its plain one."""
    barrier: bool | None = None
    """The clients of both Services pass the barrier. None leaves that as it is."""
    successor: Successor | None = None
    inherits: str = ""
    """A switchover has given the active all that the one with this history ever applied."""
    passage: str = ""
    """A new value has the routers dial the engines of other clusters anew. Empty leaves it as it is."""


class SetRouterKey(_Message, frozen=True):
    """Give the routers the key that their barrier or their pool needs."""

    subdomain: str
    key: str

    def __repr__(self) -> str:
        return f"SetRouterKey({self.subdomain})"


class SetReaders(_Message, frozen=True):
    """Set the engines that the sub-domain's read Service leads to."""

    subdomain: str
    identity: str
    revision: int
    service_port: int
    tls: ClientTls
    addresses: tuple[str, ...]
    remote: tuple[str, ...] = ()
    """These engines are in other clusters."""
    offer: ClientTls = ""
    encrypted: tuple[str, ...] = ()
    """These of `addresses` and `remote` have a certificate, and are reached only by TLS."""


class SetServices(_Message, frozen=True):
    """Give the sub-domain's two Services these settings."""

    subdomain: str
    service: ServiceSettings | None = None
    read_service: ServiceSettings | None = None


class SetPool(_Message, frozen=True):
    """Give each router a pool with this many connections to each database, or with 0 none."""

    subdomain: str
    size: int
    service: ServiceSettings | None = None


class PausePool(_Message, frozen=True):
    """Have the routers' pools begin no transaction for a moment. Refuse if one is still under way by then."""

    subdomain: str


class DropRoute(_Message, frozen=True):
    """Remove the sub-domain's route, with its readers and its tunnels."""

    subdomain: str


class Peer(Struct, frozen=True):
    """A peer is another cluster. Its certificate has OU=<enrolment>, and the name *.<enrolment>.underway."""

    enrolment: str
    address: str | None
    """This is the peer's gateway, as `host:port` or `[IPv6]:port`, or None if that is not known.

    The host may be a name.
    """


class SetPeers(_Message, frozen=True):
    """Let only these clusters pass the gateway."""

    peers: dict[str, Peer]


class SetPassages(_Message, frozen=True):
    """Set the ways through the gateway for one sub-domain."""

    subdomain: str
    port: int
    local: dict[str, str | None]
    """This maps the engines in this cluster to their addresses."""
    remote: dict[str, str]
    """This maps the other engines to their clusters."""
    tls: bool = False
    """The engines are of a kind that may have a certificate, and their clients speak first."""


class SetCredentials(_Message, frozen=True):
    """Store these entries, which are as much of the sub-domain's Secret as this cluster needs."""

    subdomain: str
    entries: dict[str, str]
    accounts: Accounts | None = None
    certificate: dict[str, str] | None = None
    """These are the entries of the engines' certificate."""

    def __repr__(self) -> str:
        return f"SetCredentials({self.subdomain})"


class RecallCredentials(_Message, frozen=True):
    """The hub has lost the sub-domain's credentials. Answer with Recalled."""

    subdomain: str


class Recalled(Struct, frozen=True):
    """These are a sub-domain's passwords, as far as a cluster still has them: all or none."""

    passwords: dict[str, str]
    from_pod: bool = False
    """The passwords are from an engine's environment, so the applications' one may have changed since."""

    def __repr__(self) -> str:
        return "Recalled()"


class SetCertificate(_Message, frozen=True):
    """Take this certificate, which answers the signing request in the agent's report."""

    certificate: str


class MakeOffer(_Message, frozen=True):
    """Answer with an Offer."""

    unplaced: dict[str, EngineSpec] | None = None
    """Just these engines are to have a placeholder in this cluster. None changes no placeholder."""


class NodeOffer(Struct, frozen=True, kw_only=True, omit_defaults=True):
    name: str
    labels: dict[str, str]
    free: dict[str, float]
    """For each resource, this is what is allocatable less what pods request, in cores, bytes or a count."""
    closed: str = ""
    """This says why the node takes no new pod at all, if so: such as that it is cordoned, or not ready."""
    taints: tuple[str, ...] = ()
    """These taints keep a pod away unless it tolerates them. Each has the form `key=value:Effect`."""


class Offer(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """An offer says what a cluster has room for."""

    nodes: tuple[NodeOffer, ...]
    volumes: tuple[str, ...] = ()
    """These engines, running or not, have a bound volume claim in this cluster."""
    held: dict[str, str] = {}
    """This maps an engine to the node on which its placeholder holds room for it."""
    takes_spares: bool = False
    """The agent can delete a spare's volume. That of 0.2.0 cannot."""


BINDING_BEHIND = "has yet to get the new password"


class SetBindable(_Message, frozen=True):
    """Let only these namespaces bind to the sub-domain.

    The call fails for as long as a Binding from any other namespace is in force.
    """

    subdomain: str
    driver: str
    port: int
    namespaces: tuple[str, ...]
    tls: bool = False
    accounts: str = ""
    """While an old password runs out, the call also fails until every Binding has this revision."""
    pool: bool = False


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
    | Redial
)
RouterCall = (
    SetRoute
    | SetRouterKey
    | SetReaders
    | SetServices
    | SetPool
    | PausePool
    | DropRoute
    | SetPeers
    | SetPassages
)
SiteCall = SetBindable | SetCredentials | RecallCredentials | SetCertificate | MakeOffer
Call = EngineCall | DatasetCall | RouterCall | NodeCall | ChartCall | SiteCall


class Exits(Struct, frozen=True):
    """An engine's process has ended several times in a row, each time soon after its start."""

    count: int
    cause: Literal["Memory", "DiskFull", "Error"]
    last_words: str
    """These are the most telling lines of the engine's log."""
    killed: bool = False
    """The last exit was not the engine's own doing, and so says nothing of its data."""


class Probe(Struct, frozen=True):
    """A probe is the agent's last attempt to talk to an engine."""

    age_s: float
    revision: int
    """This is the highest revision that had been admitted when `state` was read."""
    state: EngineState | None
    problem: str = ""
    silent_s: float = 0.0
    """The failed attempt had waited this long for an answer."""
    busy_s: float | None = None
    """This is how long the engine has taken connections silently, or None if it answers or is gone."""
    halted: bool = False
    """The process that last answered is known to have ended. Any later one has started closed."""
    exits: Exits | None = None


Stuck = Literal["", "Image", "Settings", "VolumeLost", "Refused", "Memory"]
"""This names what keeps an engine from starting, where waiting does not help."""


class EngineReport(_Message, frozen=True, kw_only=True):
    engine: str
    spec: EngineSpec
    phase: EnginePhase
    """The phase is that of this very spec. It is Pending until the engine-operator has seen the spec."""
    main_runs: bool = False
    """The main component has started on this very spec, though a companion has not, or is lost."""
    detail: str = ""
    ailments: tuple[str, ...] = ()
    stuck: Stuck = ""
    set_aside: tuple[str, ...] = ()
    current_agent: bool = False
    """The agent knows accounts and `in_place`. That of 0.2.0 does not."""
    tls: bool = False
    """The engine's pod has a certificate, and so takes TLS at the `tls_address` of its address."""
    storage_class: str | None = None
    """The engine's volume claim has this class."""
    growing: bool = False
    """The engine's volume has yet to reach the size that its claim asks for."""
    data_size: int | None = None
    """The engine's data takes about this many bytes, if its driver can tell."""
    deleting: bool = False
    ending: bool = False
    """Someone else has deleted or evicted the engine's pod, which lingers for a few seconds."""
    displaced: bool = False
    """The engine's pod is ending because Kubernetes clears its node."""
    cordoned: bool = False
    """A node of the engine's pods is cordoned, or in another way about to be emptied."""
    notice_s: float | None = None
    """Whoever empties that node is known to wait no longer than this."""
    asks_first: bool = False
    """That node's manager leaves it alone for as long as a budget is closed, and so would never cordon it."""
    marked: bool = False
    """A release is upgrading a node of the engine's pods, or is about to."""
    nodes: tuple[str, ...] = ()
    """These are the nodes of all the engine's pods."""
    constraints: tuple[AppliedConstraint, ...] | UnsetType | None = UNSET
    """These are the constraints that the masters last gave.

    They are None until the masters have given any, and unset if the agent takes none.
    """
    labels: dict[str, str | None] = {}
    """These are the labels of the engine's node that the constraints read."""
    evictable: bool = False
    layout: Layout = "compact"
    absent_roles: tuple[str, ...] = ()
    node: str | None = None
    address: str | None = None
    detours: dict[str, str] = {}
    """The engine reaches each engine of another cluster at the address given here."""
    forced: Forced | None = None
    """A forced failover is reported here until the hub has spoken to the engine again."""
    pending_template: str | None = None
    probe: Probe | None = None

    @property
    def runs(self) -> bool:
        return self.phase == "Running" or self.main_runs


class Repeats(_Message, frozen=True):
    """Reports that can wait a moment are sent together in this message."""

    reports: tuple[EngineReport, ...]


class EngineGone(_Message, frozen=True):
    engine: str


class AgentReport(_Message, frozen=True, kw_only=True):
    version: str = ""
    gateway: str | None = None
    terminating: bool = False
    binds: bool = False
    """The agent has the rights that Bindings need."""
    sets_services: bool = False
    """The agent knows `SetServices`."""
    takes_router_keys: bool = False
    pools: bool = False
    """The agent knows `SetPool` and `PausePool`."""
    renewal: str | None = None
    """This is a signing request, once the agent's identity is due for renewal."""
    routers: RoutersReport = RoutersReport()


class AllReported(_Message, frozen=True):
    """Every engine has been reported once, so from here on absence means something."""


Notice = EngineReport | Repeats | EngineGone | DatasetNews | AgentReport | AllReported
