"""This module defines the wait that a decision returns when it can do nothing yet."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from underway.api.conditions import timestamp
from underway.api.subdomain import Waiting


@dataclass(frozen=True)
class Wait:
    reason: str
    message: str
    next: str
    """This command tells more, or ends the wait."""
    patience_s: float = 60.0
    """After this long the wait counts as stalled."""

    def continues(self, said: Waiting) -> bool:
        return (said.reason, said.next) == (self.reason, self.next)

    def recorded(self, said: Waiting | None, date: datetime) -> Waiting:
        """Return the wait as a status records it. The same wait keeps its start time, across leaders too."""
        since = datetime.fromisoformat(said.since) if said and self.continues(said) else date
        return Waiting(
            reason=self.reason,
            message=self.message,
            since=timestamp(since),
            deadline=timestamp(since + timedelta(seconds=self.patience_s)),
            next=self.next,
        )
