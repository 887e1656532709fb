"""A driver may offer more than running its engine. All of it is declared in its `Capabilities`."""

from underway.drivers.capabilities.declaration import Capabilities, Client, Endpoint, LossWording, UserRules
from underway.drivers.capabilities.drill import Closed, Connection, ErrorReply
from underway.drivers.capabilities.ledger import (
    FINGERPRINTED_ROWS,
    History,
    Ledger,
    Loaded,
    encoded,
    fingerprint_in,
)
from underway.drivers.capabilities.store import Cells, Column, Store, Summary, Table
from underway.drivers.capabilities.trust import Trust, engines_trust

__all__ = [
    "FINGERPRINTED_ROWS",
    "Capabilities",
    "Cells",
    "Client",
    "Closed",
    "Column",
    "Connection",
    "Endpoint",
    "ErrorReply",
    "History",
    "Ledger",
    "Loaded",
    "LossWording",
    "Store",
    "Summary",
    "Table",
    "Trust",
    "UserRules",
    "encoded",
    "engines_trust",
    "fingerprint_in",
]
