"""HTTP between our own processes: probes, tokens, forwarding to the leader, and typed calls."""

from underway.web.address import join_address, split_address
from underway.web.answers import answer, body_of
from underway.web.channel import Answerer, Caller, Certified, NotUnderstood, Socket, accept, dial
from underway.web.forwarding import Forwarder
from underway.web.replica import Replica
from underway.web.server import probes, serving
from underway.web.token import TOKEN_HEADER, Token

__all__ = [
    "TOKEN_HEADER",
    "Answerer",
    "Caller",
    "Certified",
    "Forwarder",
    "NotUnderstood",
    "Replica",
    "Socket",
    "Token",
    "accept",
    "answer",
    "body_of",
    "dial",
    "join_address",
    "probes",
    "serving",
    "split_address",
]
