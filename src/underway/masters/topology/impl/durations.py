"""This module times the states whose length the subdomain-operator's decisions rest on."""

import dataclasses

from underway.masters.topology.placing import in_flight
from underway.masters.topology.situation import Rollout
from underway.masters.topology.spare_faults import is_at_work


class Durations:
    """They are one leader's, and so begin again with the next."""

    def __init__(self) -> None:
        self._since: dict[str, tuple[object, float]] = {}

    def timed(self, rollout: Rollout) -> Rollout:
        record, launched = rollout.record, in_flight(rollout)
        spare = record.spare.engine if record.spare else None
        # A spare is not to blame while there is nothing to copy from.
        behind = spare and rollout.serving and record.partner and not rollout.sound(spare)
        idle = spare and behind and not (record.spare_member and is_at_work(rollout, spare))
        states = {
            "in_flight_s": None if launched is None or launched.cluster in rollout.away else launched,
            "cordons_s": [name for name, each in rollout.reports.items() if each.cordoned],
            "lagging_s": not all(map(rollout.sound, rollout.pair)) and record.partner,
            "spare_behind_s": behind and rollout.holder != spare and spare,
            "spare_idle_s": idle and rollout.holder != spare and (spare, record.spare_member),
        }
        for name, state in states.items():
            if not state or name not in self._since or self._since[name][0] != state:
                self._since[name] = state, rollout.now
        lengths = {name: rollout.now - since for name, (_, since) in self._since.items()}
        return dataclasses.replace(rollout, **lengths)  # type: ignore[arg-type]
