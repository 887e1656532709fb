"""The engine's data: a file of transactions, and the balances that follow from them.

A transaction's number is its global transaction counter (GTC). Each names the history in which it was
made, and a history has one writer, so two journals that agree on one transaction agree on all before it.
"""

import json
import os
import shutil
from collections import Counter
from datetime import UTC, datetime


class Journal:
    def __init__(self, folder):
        self._path = folder / "journal"
        self._file = self._path.open("a+b")
        self._file.seek(0)
        self.entries, self.balances, self.stamp = [], Counter(), None
        # A crash may have cut the last line short.
        whole = [line for line in self._file if line.endswith(b"\n")]
        self._file.truncate(sum(map(len, whole)))
        for line in whole:
            self._apply(json.loads(line))

    @property
    def gtc(self):
        return len(self.entries)

    @property
    def blank(self):
        return not self.balances and self.stamp is None

    def history_at(self, gtc):
        return self.entries[gtc - 1]["history"] if 0 < gtc <= self.gtc else "none"

    def append(self, entry):
        self._file.write(json.dumps(entry).encode() + b"\n")
        self._file.flush()
        self._apply(entry)

    def clear(self):
        self._file.truncate(0)
        self.entries, self.balances, self.stamp = [], Counter(), None

    def set_aside(self):
        """Each copy gets a folder of its own, and only a person deletes one."""
        if self.blank:
            return
        partial = self._path.with_name("setting-aside")
        partial.mkdir(exist_ok=True)
        with shutil.copyfile(self._path, partial / "journal").open() as copy:
            os.fsync(copy.fileno())
        partial.rename(partial.with_name(f"set-aside-{datetime.now(UTC):%Y%m%dT%H%M%S%fZ}"))

    def sync(self):
        os.fsync(self._file.fileno())

    def _apply(self, entry):
        self.entries.append(entry)
        self.stamp = entry.get("stamp", self.stamp)
        if "account" in entry:
            self.balances[entry["account"]] -= entry["cents"]
