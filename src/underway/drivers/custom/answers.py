"""This module declares a custom engine's answers, and checks them before anything relies on them."""

from typing import Annotated, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from underway.core import Unavailable

_Word = Annotated[str, Meta(pattern=r"^[!-~]+\Z", max_length=128)]
_Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]
_Names = Annotated[tuple[_Word, ...], Meta(max_length=16)]
_Warning = Annotated[str, Meta(pattern=r"^[^\x00-\x1f\x7f-\x9f]+\Z", max_length=200)]


class Malformed(Unavailable):
    """The engine has answered, but not as the contract says."""


class Identity(Struct, frozen=True):
    engine: _Word


class Progress(Struct, frozen=True):
    """This is a companion's whole answer."""

    engine: _Word
    position: _Count


class StampAnswer(Struct, frozen=True):
    identity: _Word
    epoch: _Count


class Status(Struct, frozen=True, kw_only=True, rename="camel"):
    engine: _Word
    session: _Word | None
    incarnation: _Word
    mode: Literal["closed", "following", "open", "fenced"]
    source: _Word | None
    followers: _Names
    guarded: bool
    history: _Word
    position: _Count
    stamp: StampAnswer | None
    blank: bool
    linked: bool
    followed_by: _Names
    full_copies: _Count
    loading: bool = False
    copying: bool = False
    durable: bool = True
    warnings: Annotated[tuple[_Warning, ...], Meta(max_length=8)] = ()

    def __post_init__(self) -> None:
        following = self.mode == "following"
        contradictions = {
            "`source` must be set while `mode` is following, and only then": following != bool(self.source),
            "`linked` can be true only while `mode` is following": self.linked and not following,
            "`guarded` can be true only while `mode` is open": self.guarded and self.mode != "open",
            "`blank` cannot be true while there is a `stamp`": self.blank and self.stamp is not None,
            "`followedBy` has an engine that is not in `followers`": set(self.followed_by)
            - set(self.followers),
        }
        for contradiction, found in contradictions.items():
            if found:
                raise ValueError(contradiction)


T = TypeVar("T", Identity, Progress, Status)


def read(body: bytes, type_: type[T], call: str) -> T:
    try:
        return msgspec.json.decode(body, type=type_)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        fault = str(error).replace("`$.", "`")
        raise Malformed(f"the answer to {call} breaks the contract: {shown(fault)}") from None


def shown(text: str) -> str:
    """Cut an engine's text short and put it on one line, since it goes into status."""
    return "".join(each if each.isprintable() else "?" for each in " ".join(text.split())[:200])
