"""The record says who may write, and who may be promoted. It changes only by compare-and-swap."""

from typing import Annotated, Literal

from msgspec import Meta

from underway.api.history import Move
from underway.api.homes import Home
from underway.api.meta import Part
from underway.api.settings import Durability

Phase = Literal["Stopped", "Serving", "Joining", "Pairing", "Switching", "FailingOver", "Stopping"]
Barrier = Literal["off", "on", "sealing", "sealed"]


class Process(Part, frozen=True, kw_only=True):
    """One run of an engine. A restarted engine may have lost data, so it is not the same one."""

    engine: Annotated[str, Meta(description="The engine's name.")]
    incarnation: Annotated[str, Meta(description="The run; empty before the engine is first opened.")] = ""


class Permit(Part, frozen=True, kw_only=True):
    """The right to disrupt one engine."""

    engine: Annotated[str, Meta(description="The engine that holds it.")]
    stage: Annotated[
        Literal["Offered", "Requested", "Granted", "Rejoining"],
        Meta(
            description="Offered: it may be evicted. Requested: its duties are being moved. "
            "Granted: it may stop. Rejoining: it is back."
        ),
    ]
    in_place: Annotated[
        bool, Meta(description="The active is restarted with no switchover, and its clients wait.")
    ] = False


class Spare(Part, frozen=True, kw_only=True):
    """The third engine that a pair wants for as long as planned work lasts."""

    engine: Annotated[
        str | None, Meta(description="Its name, from its launch until it has gone with its volume.")
    ] = None
    seeded: Annotated[bool, Meta(description="It has been in sync.")] = False
    excuse: Annotated[str, Meta(description="Why the work goes on without it, if so.")] = ""
    failed_in: Annotated[
        int | None, Meta(description="The generation in which it was given up. No other is tried for that.")
    ] = None
    keeps_volume: Annotated[
        bool, Meta(description="Its volume stays, since a failover has set data aside there.")
    ] = False


class Record(Part, frozen=True, kw_only=True):
    """Who may write, and who may be promoted."""

    identity: Annotated[str, Meta(description="The data set. An engine that holds another is left alone.")]
    revision: Annotated[int, Meta(description="Rises with every change of the record.")]
    epoch: Annotated[int, Meta(description="Rises with every change of active.")]
    stamped_epoch: Annotated[
        int, Meta(description="The last epoch that was seen written into the data; 0 for a new data set.")
    ]
    phase: Annotated[Phase, Meta(description="The change that is under way, if any.")]
    durability: Annotated[Durability, Meta(description="The durability that is in force.")]
    members: Annotated[tuple[str, ...], Meta(description="The engines that belong to the sub-domain.")]
    active: Annotated[Process, Meta(description="The only engine that may take writes.")]
    partner: Annotated[
        Process | None, Meta(description="The standby whose copy counts. Absent while the active is alone.")
    ] = None
    candidate: Annotated[Process | None, Meta(description="The standby that is becoming the partner.")] = None
    permit: Permit | None = None
    spare: Spare | None = None
    handover: Annotated[str | None, Meta(description="The engine to switch to, on request.")] = None
    switching_at: Annotated[
        int,
        Meta(description="The revision that began a switchover, until it is done or the partner is new."),
    ] = 0
    switched_at: Annotated[int, Meta(description="The revision that the last switchover recorded.")] = 0
    aborted: Annotated[str | None, Meta(description="Why the last switchover was given up, if it was.")] = (
        None
    )
    cause: Annotated[str, Meta(description="What set off the last attempt to change the active.")] = ""
    move: Annotated[Move | None, Meta(description="The last change of the active.")] = None
    deposed: Annotated[
        tuple[str, ...], Meta(description="Engines that stay closed until a copy of their data is set aside.")
    ] = ()
    rivals: Annotated[
        tuple[str, ...],
        Meta(description="The standbys that counted when all stopped. Their copies may be the latest."),
    ] = ()
    stored: Annotated[
        int, Meta(description="The progress that the active's volume was known to have when all stopped.")
    ] = 0
    diverged: Annotated[
        tuple[str, ...], Meta(description="Those of them that a person has deposed, and must reseed.")
    ] = ()
    passed_over: Annotated[
        str | None, Meta(description="The last candidate in another cluster that could not be reached.")
    ] = None
    homes: Annotated[tuple[Home, ...], Meta(description="Where each engine is, or last was.")] = ()
    parked: Annotated[
        bool, Meta(description="It stays stopped, since its agent has terminated and no other could take it.")
    ] = False
    data_format: Annotated[
        int | None, Meta(description="The format in which the active writes, where its image's tag tells.")
    ] = None

    barrier: Annotated[
        Barrier,
        Meta(
            description="on: routers hold each reply until the partner has what it shows. "
            "sealed: no client can write past them either."
        ),
    ] = "off"

    @property
    def sealing(self) -> bool:
        """The engines are to be sealed, or are so already."""
        return self.barrier in ("sealing", "sealed")

    @property
    def promotable(self) -> list[Process]:
        """These standbys may hold a confirmed write: the partner, then the candidate."""
        return [each for each in (self.partner, self.candidate) if each]

    @property
    def counted(self) -> list[str]:
        """The protocol counts on these engines: the active, then its promotable standbys."""
        return [each.engine for each in (self.active, self.partner, self.candidate) if each]

    @property
    def spare_member(self) -> str | None:
        """This member is the spare."""
        return self.spare.engine if self.spare and self.spare.engine in self.members else None

    def is_partner(self, engine: str) -> bool:
        return self.partner is not None and self.partner.engine == engine

    def home_of(self, engine: str) -> Home | None:
        return next((home for home in self.homes if home.engine == engine), None)

    def homes_with(self, engine: str, home: Home | None) -> tuple[Home, ...]:
        """Return the homes with that one for the engine, or with none."""
        others = [each for each in self.homes if each.engine != engine]
        return tuple(sorted([*others, home] if home else others, key=lambda each: each.engine))

    def cluster_of(self, engine: str) -> str | None:
        return home.cluster if (home := self.home_of(engine)) else None

    @property
    def clusters(self) -> set[str]:
        """The sub-domain's engines are in these clusters."""
        return {home.cluster for home in self.homes if home.engine in self.members}
