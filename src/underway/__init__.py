"""Underway runs active/standby stateful services on Kubernetes, and upgrades them while they serve."""

import os
import signal
import sys

__version__ = "0.3.0"

if os.getpid() == 1 and sys.argv[0] == "-m":
    # The kernel drops a signal for which a container's first process has no handler, and imports take
    # seconds. A replica that missed its SIGTERM could win the Lease, and be killed with it in hand.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
