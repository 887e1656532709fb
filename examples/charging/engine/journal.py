"""The engine's data: a file of transactions, and the balances that follow from them.

A transaction's number is its global transaction counter (GTC). Each names the history in which it was
made, and a history has one writer, so two journals that agree on one transaction agree on all before it.
"""

import json
import os
import shutil
from collections import Counter


class Journal:
    def __init__(self, folder):
        self._path, self._aside = folder / "journal", folder / "set-aside"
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
        if not self.blank:
            shutil.copyfile(self._path, partial := self._aside.with_suffix(".new"))
            partial.replace(self._aside)

    def sync(self):
        os.fsync(self._file.fileno())

    def _apply(self, entry):
        self.entries.append(entry)
        self.stamp = entry.get("stamp", self.stamp)
        if "account" in entry:
            self.balances[entry["account"]] -= entry["cents"]
