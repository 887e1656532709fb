"""This module defines the settings of a sub-domain's pool."""

from typing import Annotated

from msgspec import Meta

from underway.api.meta import Part
from underway.api.service import ServiceSettings


class PoolSettings(Part, frozen=True, kw_only=True):
    """For PostgreSQL: a further Service, whose sessions outlast a switchover. A change restarts nothing."""

    enabled: Annotated[bool, Meta(description="Whether the routers run PgBouncer, in transaction mode.")] = (
        False
    )
    service: Annotated[ServiceSettings | None, Meta(description="The pool's Service.")] = None
