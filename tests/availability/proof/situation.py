"""One state of the search: the world, what the leaders know of it, and what may still happen."""

import itertools
from typing import NamedTuple

from msgspec.structs import replace

from tests.availability.proof.leader import View
from tests.availability.proof.world import World
from underway.api import REVISIONS_PER_GENERATION, Record

_PRESENT_REVISION = 20


class Budget(NamedTuple):
    faults: int = 0
    """Crashes, with any loss from the disk, and cuts."""
    delays: int = 0
    """Calls that arrive late, reports that are held up, and leaders that keep an old record."""
    requests: int = 0
    """Switchovers, permits, teardowns and a person's unprompted choices."""
    writes: int = 1
    stalls: int = 0
    """Long commands, which end within the patience."""
    damages: int = 0
    """Crashes after which the engine never starts again."""
    disasters: int = 0
    """The loss of the hub's site, a forced failover elsewhere, and the hub's return."""
    barriers: int = 0
    """Changes of how far the barrier is to be armed."""


class Situation(NamedTuple):
    world: World
    views: tuple[View, ...]
    left: Budget
    held_up: frozenset[str] = frozenset()
    """The engines whose reports do not get through."""
    late_calls: tuple = ()
    old_record: Record | None = None
    """What a deposed leader, or one with a stale cache, acts on."""
    stopping: bool = False
    update_due: bool = False
    barrier: str = "off"

    def spending(self, kind, **changes):
        return self._replace(left=self.left._replace(**{kind: getattr(self.left, kind) - 1}), **changes)

    def without_dead_letters(self, wiring):
        """Forget the delayed calls and the deposed leader that no agent will ever admit again."""
        if not (self.late_calls or self.old_record):
            return self
        worlds = self.world, self.world.restart_agent(wiring)

        def admissible(call):
            return any(world.perform(call, wiring) for world in worlds)

        late_calls, old = tuple(filter(admissible, self.late_calls)), self.old_record
        if old and all(wiring.is_late(engine, old) for world in worlds for engine in world.engines):
            old = None
        if (late_calls, old) == (self.late_calls, self.old_record):
            return self
        return self._replace(late_calls=late_calls, old_record=old).renumbered()

    def renumbered(self):
        """Revisions are only compared, or stepped by one. Dropping the rest makes the states finite."""
        records = [each for each in (self.world.record, self.old_record) if each]
        lowest = min(*(each.stored for each in self.world.engines), *(view.revision for view in self.views))
        begun = {each.switching_at for each in records if each.switching_at >= max(1, lowest)}
        carried = {each.revision - back for each in (*records, *self.late_calls) for back in (0, 1)}
        live = sorted(carried | begun, reverse=True)
        numbers = [_PRESENT_REVISION]
        for higher, lower in itertools.pairwise(live):
            numbers.append(numbers[-1] - min(2, higher - lower))

        def number(revision):
            if revision >= REVISIONS_PER_GENERATION > live[0]:
                return revision
            for old, new in zip(live, numbers, strict=True):
                if revision >= old:
                    return new if revision == old else new + 1
            return numbers[-1] - 1

        def record(old):
            revision = number(old.revision)
            return replace(
                old,
                revision=revision,
                # One that every engine has passed still differs from none.
                switching_at=number(old.switching_at)
                if old.switching_at in begun
                else min(1, old.switching_at),
                switched_at=revision * (old.switched_at == old.revision),
            )

        engines = (
            engine._replace(admitted=number(engine.admitted), stored=number(engine.stored))
            for engine in self.world.engines
        )
        return self._replace(
            world=self.world._replace(record=record(self.world.record), engines=tuple(engines)),
            views=tuple(view._replace(revision=number(view.revision)) for view in self.views),
            late_calls=tuple(replace(call, revision=number(call.revision)) for call in self.late_calls),
            old_record=self.old_record and record(self.old_record),
        )
