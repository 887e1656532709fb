"""How long the command takes to answer, from the start of its process to its end. It needs no lab."""

import subprocess
import sys
import time
from pathlib import Path

from benchmarks.stage import spread

RUNS = 20


def times_ms(*argv):
    found = []
    for _ in range(RUNS):
        began = time.perf_counter()
        subprocess.run([Path(sys.executable).with_name("underway"), *argv], check=True, capture_output=True)
        found.append(1000 * (time.perf_counter() - began))
    return found


def main():
    for words in "--help", "status --help":
        print(f"underway {words}: {spread(times_ms(*words.split()))}, n={RUNS}")


if __name__ == "__main__":
    main()
