"""An engine and the routers' barrier agree on these names.

The barrier learns from the engine alone whether a reply may leave, so a late router decides as well as any.
"""

import hmac

ROUTER_USER = "underway-router"
ROUTER_RIGHTS = (
    "&underway:router:* +info +wait +spublish +ssubscribe +sunsubscribe +pubsub|shardnumsub +acl|users"
    " +client|no-evict +client|unblock +script -script|flush -script|kill -script|debug"
)

MARK_PREFIX = "underway-is-"
"""A mark is a user that cannot log in. Unlike a key, it is neither replicated nor saved."""
ALONE = MARK_PREFIX + "alone"
"""The record names no partner, and writes count without one."""
UNPAIRED = MARK_PREFIX + "unpaired"
"""The record names no partner, and the engine takes no writes without one."""
SEALED = MARK_PREFIX + "sealed"
"""A user who may write gets in only through a router."""


def sealed(key: str, password: bytes) -> bytes:
    """Return what a router with that key gives the engine in place of a client's password."""
    return hmac.new(key.encode(), password, "sha256").hexdigest().encode()
