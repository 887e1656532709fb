"""The application's part in `underway driver check`: one connection, steered line by line."""

import os
import sys

from serving import Peer

engine = Peer(os.environ["UNDERWAY_HOST"], int(os.environ["UNDERWAY_PORT"]), os.environ["UNDERWAY_PASSWORD"])
print("ready", flush=True)
for line in sys.stdin:
    verb, key = line.split()
    try:
        if verb == "write":
            answer = (
                "confirmed" if engine.post("/debit", account=key, cents=1)["confirmed"] else "acknowledged"
            )
        else:
            answer = "present" if engine.post("/balance", account=key)["cents"] else "absent"
    except OSError:
        answer = "failed"
    print(answer, flush=True)
