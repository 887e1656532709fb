"""This module records where the time went while a sub-domain's clients were held."""

from underway.availability.steps import Commit, Send
from underway.clusters.link import Assume, Await, SetRoute

_VERBS = {"fenced": "fence", "open": "promote", "following": "follow", "closed": "detach"}


class PauseProfile:
    def __init__(self) -> None:
        self._began_at: float | None = None
        self._spent_s: dict[str, float] = {}

    def note(self, step: Commit | Send, began_at: float, ended_at: float) -> str | None:
        """Note a step's time. Return the profile once `step` has let the clients go."""
        name = _name(step)
        if self._began_at is None:
            if name != "hold":
                return None
            self._began_at = began_at
        self._spent_s[name] = self._spent_s.get(name, 0.0) + ended_at - began_at
        if name != "release":
            return None
        whole_s, spent_s = ended_at - self._began_at, self._spent_s
        self._began_at, self._spent_s = None, {}
        spent_s["waiting"] = max(0.0, whole_s - sum(spent_s.values()))
        parts = ", ".join(f"{name} {1000 * seconds:.1f}" for name, seconds in spent_s.items())
        return f"clients were held for {1000 * whole_s:.1f} ms: {parts}"


def _name(step: Commit | Send) -> str:
    match step:
        case Commit():
            return "record"
        case Send(call=SetRoute(address=address)):
            return "release" if address else "hold"
        case Send(call=Assume(posture=posture)):
            return _VERBS[posture.mode]
        case Send(call=Await(position=position)):
            return "link" if position is None else "catch up"
    return "other"
