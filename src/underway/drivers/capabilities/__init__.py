"""A driver may offer more than running its engine. All of it is declared in its `Capabilities`."""

from underway.drivers.capabilities.declaration import Capabilities, LossWording
from underway.drivers.capabilities.drill import Closed, Connection, ErrorReply
from underway.drivers.capabilities.endpoint import Endpoint
from underway.drivers.capabilities.ledger import (
    FINGERPRINTED_ROWS,
    History,
    Ledger,
    Loaded,
    encoded,
    fingerprint_in,
)
from underway.drivers.capabilities.store import Store
from underway.drivers.capabilities.table import Cells, Column, Summary, Table

__all__ = [
    "FINGERPRINTED_ROWS",
    "Capabilities",
    "Cells",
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
    "encoded",
    "fingerprint_in",
]
