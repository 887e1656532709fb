"""This module defines the reasons why a Route is not served."""

from typing import Literal

from msgspec import Struct

Reason = Literal[
    "RouteNotAdmitted",
    "NoHostValue",
    "InvalidHost",
    "HostAlreadyClaimed",
    "InvalidName",
    "InvalidPath",
    "InvalidBackend",
    "InvalidHeader",
    "InvalidAnnotation",
    "ExternalCertificatePending",
    "ExternalCertificateValidationFailed",
    "ExtendedValidationFailed",
]

_MAX_QUOTED = 60


class Rejection(Struct, frozen=True, gc=False):
    reason: Reason
    message: str


class Rejected(Exception):
    """This exception ends the checks of one Route.

    Only its `rejection` is kept, since a traceback holds on to much memory.
    """

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.rejection = Rejection(reason, message)


def quoted(text: str) -> str:
    """Quote a tenant's text for a terminal or a log. Hide PEM, since a key may be pasted into any field."""
    if "-----BEGIN" in text:
        return "PEM text"
    return ascii(text[:_MAX_QUOTED]) + ("..." if len(text) > _MAX_QUOTED else "")


def printable(text: str, limit: int) -> str:
    text = text[:limit]
    return text if text.isprintable() else "".join(each if each.isprintable() else "?" for each in text)
