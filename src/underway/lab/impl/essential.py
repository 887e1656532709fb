"""This module starts threads that a process must not outlive."""

import logging
import os
import threading
from collections.abc import Callable


def start_essential(work: Callable[[], None]) -> None:
    """Run `work` in a thread whose end also ends the process. Half a process would give stale answers."""

    def run() -> None:
        try:
            work()
        except Exception:
            logging.exception("Stopping")
        os._exit(1)

    threading.Thread(target=run, daemon=True).start()
