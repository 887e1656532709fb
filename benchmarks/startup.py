"""How long the command takes to answer, from the start of its process to its end. It needs no lab."""

import subprocess
import sys
import time
from pathlib import Path

from benchmarks.stage import spread, verdict

RUNS = 20
MOST_MS = 300


def times_ms(*argv):
    found = []
    for _ in range(RUNS):
        began = time.perf_counter()
        subprocess.run([Path(sys.executable).with_name("underway"), *argv], check=True, capture_output=True)
        found.append(1000 * (time.perf_counter() - began))
    return found


def main():
    missed = False
    for words in "--help", "status --help":
        times = times_ms(*words.split())
        met = max(times) < MOST_MS
        print(f"underway {words}: {spread(times)}, n={RUNS}; each under {MOST_MS} ms: {verdict(met)}")
        missed |= not met
    sys.exit(missed)


if __name__ == "__main__":
    main()
