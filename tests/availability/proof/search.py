"""A breadth-first search of every state within a budget, so a counterexample is a shortest one."""

from collections import deque
from itertools import combinations

from tests.availability.proof import checker, leader
from tests.availability.proof.moves import Moves
from tests.availability.proof.situation import Situation
from tests.availability.proof.wiring import REAL

_MOST_PROMOTIONS = 2
"""Of one process. A switchover can be given up after its promotion, and tried again without end."""


def search(world, budget, wiring=REAL):
    """Every reachable state. A violation is raised with its trace as a note."""
    views = tuple(leader.report(world, leader.View(engine.name, 0, None)) for engine in world.engines)
    start = Situation(world, views, budget, barrier=world.record.barrier)
    moves, origins, queue = Moves(wiring), {start: None}, deque([start])
    while queue:
        now, description = queue.popleft(), "the leader decides"
        try:
            for description, make in moves(now):
                for held_up, after in _reported(make().without_dead_letters(wiring)):
                    origin = now, description, held_up
                    if origins.setdefault(after, origin) is origin:
                        checker.check(after.world)
                        if all(each.promotions <= _MOST_PROMOTIONS for each in after.world.engines):
                            queue.append(after)
        except Exception as error:
            error.add_note(_trace(origins, (now, description, ())))
            raise
    return origins.keys()


def _reported(now):
    """Reports arrive at once, unless they are held up. That need only begin when there is news."""
    fresh = tuple(view if view.name in now.held_up else leader.report(now.world, view) for view in now.views)
    yield (), now._replace(views=fresh)
    if not now.left.delays:
        return
    news = [old.name for old, new in zip(now.views, fresh, strict=True) if old != new]
    for count in range(1, now.left.delays + 1):
        for names in combinations(news, count):
            views = tuple(
                old if old.name in names else new for old, new in zip(now.views, fresh, strict=True)
            )
            left = now.left._replace(delays=now.left.delays - count)
            yield names, now._replace(views=views, left=left, held_up=now.held_up.union(names))


def _trace(origins, origin):
    lines = []
    while origin:
        before, description, held_up = origin
        lines.append(description + "".join(f"; {name}'s reports are held up" for name in held_up))
        origin = origins[before]
    return "\n".join(f"{number:3}. {line}" for number, line in enumerate(reversed(lines), 1))
