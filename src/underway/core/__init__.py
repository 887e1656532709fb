"""This package holds what every process uses: actors, supervision, leadership, a work queue and a clock."""

from underway.core.actor import Mailbox
from underway.core.address import join_address, split_address, tls_address
from underway.core.backoff import Backoff
from underway.core.clock import Clock, Lateness, LoopClock, time_limit, until_set
from underway.core.errors import Refused, Unavailable
from underway.core.feed import Feed
from underway.core.leadership import Handle
from underway.core.logs import leave_last_words, messages_only, start_logging
from underway.core.pacing import LoopBatcher, Pace, RateLimiter
from underway.core.presence import Presence, presence
from underway.core.process import allow_all_files, run_process
from underway.core.supervisor import Supervisor, alongside
from underway.core.termination import Terminating, Termination
from underway.core.text import NotText, decoded, read_up_to, text_of
from underway.core.words import counted, in_bytes, some, without_words
from underway.core.workqueue import WorkQueue

__all__ = [
    "Backoff",
    "Clock",
    "Feed",
    "Handle",
    "Lateness",
    "LoopBatcher",
    "LoopClock",
    "Mailbox",
    "NotText",
    "Pace",
    "Presence",
    "RateLimiter",
    "Refused",
    "Supervisor",
    "Terminating",
    "Termination",
    "Unavailable",
    "WorkQueue",
    "allow_all_files",
    "alongside",
    "counted",
    "decoded",
    "in_bytes",
    "join_address",
    "leave_last_words",
    "messages_only",
    "presence",
    "read_up_to",
    "run_process",
    "some",
    "split_address",
    "start_logging",
    "text_of",
    "time_limit",
    "tls_address",
    "until_set",
    "without_words",
]
