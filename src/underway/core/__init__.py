"""This package holds what every process uses: actors, supervision, leadership, a work queue and a clock."""

from underway.core.actor import Mailbox, Overloaded
from underway.core.backoff import Backoff
from underway.core.clock import Clock, LoopClock, until_set
from underway.core.errors import Refused, Unavailable
from underway.core.feed import Feed
from underway.core.files import read_up_to
from underway.core.lateness import Lateness
from underway.core.leadership import Election, Handle, Holder, LeaseStore, LeaseTiming, NotLeader
from underway.core.logs import leave_last_words, messages_only, start_logging
from underway.core.loop_batcher import LoopBatcher
from underway.core.pace import Pace
from underway.core.process import run_process
from underway.core.rate_limiter import RateLimiter
from underway.core.supervisor import Supervisor
from underway.core.termination import Terminating, Termination
from underway.core.text import NotText, decoded, text_of
from underway.core.words import without_words
from underway.core.workqueue import WorkQueue

__all__ = [
    "Backoff",
    "Clock",
    "Election",
    "Feed",
    "Handle",
    "Holder",
    "Lateness",
    "LeaseStore",
    "LeaseTiming",
    "LoopBatcher",
    "LoopClock",
    "Mailbox",
    "NotLeader",
    "NotText",
    "Overloaded",
    "Pace",
    "RateLimiter",
    "Refused",
    "Supervisor",
    "Terminating",
    "Termination",
    "Unavailable",
    "WorkQueue",
    "decoded",
    "leave_last_words",
    "messages_only",
    "read_up_to",
    "run_process",
    "start_logging",
    "text_of",
    "until_set",
    "without_words",
]
