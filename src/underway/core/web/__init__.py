"""This package serves HTTP between our processes: probes, tokens, forwarding to the leader, typed calls."""

from underway.core.web.address import join_address, split_address
from underway.core.web.answers import answer, body_of
from underway.core.web.channel import Answerer, Caller, Certified, Socket, accept, dial
from underway.core.web.forwarding import Forwarder
from underway.core.web.replica import Replica
from underway.core.web.server import probes, serving
from underway.core.web.token import TOKEN_HEADER, Token

__all__ = [
    "TOKEN_HEADER",
    "Answerer",
    "Caller",
    "Certified",
    "Forwarder",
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
