"""This module defines the databases and the users that a sub-domain declares."""

from typing import Annotated, Literal

from msgspec import Meta

from underway.api.meta import Part, Timestamp

MAX_DATABASES = 64
MAX_USERS = 64
MAX_NAME_BYTES = 63

_TEXT = r"^[^\x00-\x1f\x7f]+$"
Name = Annotated[str, Meta(pattern=_TEXT, max_length=MAX_NAME_BYTES)]
UserAccess = Literal["read", "write", "owner", "monitor", "replication"]


class Database(Part, frozen=True, kw_only=True):
    """A database of PostgreSQL. It belongs to the applications' user, and is never dropped."""

    name: Annotated[Name, Meta(description="Its name. The database app is always there.")]
    extensions: Annotated[
        tuple[Name, ...],
        Meta(description="They are created with what they require. None is ever dropped.", max_length=64),
    ] = ()


class User(Part, frozen=True, kw_only=True):
    """A login beside the applications' own. Removing it locks it, and drops no data."""

    name: Annotated[Name, Meta(description="Its name in the engine.")]
    access: Annotated[UserAccess, Meta(description="What it may do. Only PostgreSQL has `replication`.")]
    databases: Annotated[
        tuple[Name, ...],
        Meta(description="For PostgreSQL: only these declared databases.", max_length=MAX_DATABASES),
    ] = ()
    keys: Annotated[
        tuple[Annotated[str, Meta(pattern=r"^[^\x00-\x20\x7f]+$", max_length=256)], ...],
        Meta(description="For Valkey: only the keys and channels that match these patterns.", max_length=32),
    ] = ()
    secret: Annotated[
        str,
        Meta(
            description="A Secret of yours with its `password`. Without one, Underway makes it.",
            pattern=r"^([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$",
            max_length=253,
        ),
    ] = ""


class LoginStatus(Part, frozen=True, kw_only=True):
    """One user's login, or Underway's own logins to the engines."""

    user: Annotated[str, Meta(description="The user. It is empty for Underway's own logins.")]
    secret: Annotated[str, Meta(description="The Secret that has the login.")]
    changes: Annotated[int, Meta(description="How often its password has been changed.")] = 0
    changed_at: Annotated[Timestamp | None, Meta(description="When its password was last changed.")] = None
    old_until: Annotated[
        Timestamp | None, Meta(description="The password before that works on until then.")
    ] = None
    changing: Annotated[bool, Meta(description="Whether a new password is on its way.")] = False
    note: Annotated[str, Meta(description="What else there is to know of the last change.")] = ""
