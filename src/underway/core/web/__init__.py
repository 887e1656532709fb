"""This package serves HTTP between our processes: probes, tokens, forwarding to the leader, typed calls."""

from underway.core.web.channel import Answerer, Caller, Socket, accept, dial
from underway.core.web.forwarding import Forwarder
from underway.core.web.replica import TOKENS_FOLDER, Replica
from underway.core.web.server import answer, body_of, probes, serving
from underway.core.web.tls import (
    IDENTITY_FOLDER,
    TLS_ANNOTATION,
    TLS_PATH,
    TLS_WANTED,
    Certified,
    Tls,
    tls_offer,
)
from underway.core.web.token import (
    DIGESTS_PATH,
    ONLOOKERS_PATHS,
    TOKEN_HEADER,
    Token,
    for_onlookers,
    join_tokens,
    new_token,
    split_tokens,
    token_digests,
    tokens_digest,
)

__all__ = [
    "DIGESTS_PATH",
    "IDENTITY_FOLDER",
    "ONLOOKERS_PATHS",
    "TLS_ANNOTATION",
    "TLS_PATH",
    "TLS_WANTED",
    "TOKENS_FOLDER",
    "TOKEN_HEADER",
    "Answerer",
    "Caller",
    "Certified",
    "Forwarder",
    "Replica",
    "Socket",
    "Tls",
    "Token",
    "accept",
    "answer",
    "body_of",
    "dial",
    "for_onlookers",
    "join_tokens",
    "new_token",
    "probes",
    "serving",
    "split_tokens",
    "tls_offer",
    "token_digests",
    "tokens_digest",
]
