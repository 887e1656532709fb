"""Why a Route is not served."""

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
    """Ends the checks of one Route. Only its `rejection` is kept, since a traceback holds on to much."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.rejection = Rejection(reason, message)


def quoted(text: str) -> str:
    """A tenant's text, fit for a terminal and a log. A key may have been pasted into any field."""
    if "-----BEGIN" in text:
        return "PEM text"
    return ascii(text[:_MAX_QUOTED]) + ("..." if len(text) > _MAX_QUOTED else "")


def printable(text: str, limit: int) -> str:
    text = text[:limit]
    return text if text.isprintable() else "".join(each if each.isprintable() else "?" for each in text)
