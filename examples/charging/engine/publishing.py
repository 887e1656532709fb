"""A companion: reads its own engine's journal, and prints a charging record for each debit.

Only the active's publisher prints; a standby's keeps pace. A record can come twice, with the same GTC.
"""

import contextlib
import json
import os
import signal
import sys
import time

from serving import Peer, serve

NAME, HOST, TOKEN = (os.environ[f"UNDERWAY_{key}"] for key in ("ENGINE", "HOST", "TOKEN"))
CONTROL_PORT = int(os.environ["UNDERWAY_CONTROL_PORT"])


def publish(news):
    for gtc, entry in enumerate(news["entries"], news["after"] + 1):
        if "account" in entry and news["mode"] in ("open", "fenced"):
            print(json.dumps({"gtc": gtc, "account": entry["account"], "cents": entry["cents"]}))
    sys.stdout.flush()


def main():
    status = {"engine": NAME, "position": 0}
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    serve(HOST, CONTROL_PORT, TOKEN, {"GET /status": lambda: status})
    while True:
        # The engine's name is also that of its Service.
        with contextlib.suppress(OSError), contextlib.closing(Peer(NAME, CONTROL_PORT, TOKEN, 2)) as engine:
            while True:
                news = engine.post("/feed", gtc=status["position"])
                publish(news)
                status["position"] = news["after"] + len(news["entries"])
        time.sleep(0.5)


if __name__ == "__main__":
    main()
