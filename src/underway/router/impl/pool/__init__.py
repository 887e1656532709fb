"""This package runs a PgBouncer for each sub-domain that has a pool."""

from underway.router.impl.pool.config import POOL_HOST
from underway.router.impl.pool.pools import Pools

__all__ = ["POOL_HOST", "Pools"]
