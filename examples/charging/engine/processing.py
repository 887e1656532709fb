"""The main component: debits accounts, copies its journal to a standby, and implements the contract.

A guarded debit is answered only once a follower has it, so the self-fence bound is 0.
"""

import contextlib
import os
import secrets
import signal
import threading
import time
from pathlib import Path

from journal import Journal
from serving import Peer, Refusal, serve

NAME, HOST, TOKEN = (os.environ[f"UNDERWAY_{key}"] for key in ("ENGINE", "HOST", "TOKEN"))
PORT, CONTROL_PORT = int(os.environ["UNDERWAY_PORT"]), int(os.environ["UNDERWAY_CONTROL_PORT"])

POLL_S = 0.2
"""How long a pull waits for news."""
SILENCE_S = 1.5
"""A follower or a source that has said nothing for this long has gone."""
BATCH = 1000


class Engine:
    """One lock covers everything, so that a check and what rests on it are one step."""

    def __init__(self, journal):
        self.journal = journal
        self.lock = threading.Condition()
        self.incarnation = secrets.token_hex(8)
        self.session = None
        self.mode, self.source, self.followers, self.guarded = "closed", None, [], False
        self.linked = self.copying = False
        self.heard = {}  # follower: (the GTC that it has, when it said so)
        self.full_copies = 0
        self.ended = threading.Event()

    # The contract

    def status(self):
        with self.lock:
            return {
                "engine": NAME,
                "session": self.session,
                "incarnation": self.incarnation,
                "mode": self.mode,
                "source": self.source,
                "followers": self.followers,
                "guarded": self.guarded,
                "history": self.history(),
                "position": self.journal.gtc,
                "stamp": self.journal.stamp,
                "blank": self.journal.blank,
                "linked": self.linked,
                "copying": self.copying,
                "followedBy": self.followed_by(),
                "fullCopies": self.full_copies,
            }

    def begin_session(self, session):
        with self.lock:
            self.session = session
            return self.status()

    def command(self, action):
        def call(session, **fields):
            with self.lock:
                if session != self.session or self.ended.is_set():
                    raise Refusal(409, "that session has ended")
                action(**fields)
                self.lock.notify_all()
                return self.status()

        return call

    def open(self, followers, guarded):
        self.become("open", followers, guarded=guarded)

    def fence(self, followers):
        self.become("fenced", followers)

    def follow(self, source, followers):
        self.become("following", followers, source=source)

    def close(self):
        self.become("closed", [])

    def stamp(self, identity, epoch):
        self.require("open")
        self.journal.append({"history": self.history(), "stamp": {"identity": identity, "epoch": epoch}})

    def set_aside(self):
        self.require("closed")
        self.journal.set_aside()

    def erase(self):
        self.require("closed")
        self.journal.set_aside()
        self.journal.clear()

    def stop(self):
        self.close()
        self.journal.sync()
        self.ended.set()

    def become(self, mode, followers, source=None, guarded=False):
        if mode in ("open", "fenced") and self.mode in ("closed", "following"):
            self.journal.append({"history": secrets.token_hex(8)})
        if source != self.source:
            self.linked = self.copying = False
        self.mode, self.source, self.followers, self.guarded = mode, source, followers, guarded
        self.heard = {name: self.heard[name] for name in followers if name in self.heard}

    def require(self, *modes):
        if self.mode not in modes:
            raise Refusal(503, f"the engine is {self.mode}")

    def history(self):
        return self.journal.history_at(self.journal.gtc)

    # Clients

    def debit(self, account, cents):
        if not isinstance(account, str) or type(cents) is not int:
            raise Refusal(400, "a debit needs an account's name, and whole cents")
        with self.lock:
            self.require("open")
            if self.guarded and not self.followed_by():
                raise Refusal(503, "no standby follows the engine")
            self.journal.append({"history": self.history(), "account": account, "cents": cents})
            gtc, history = self.journal.gtc, self.history()
            self.lock.notify_all()
            while self.guarded and not self.copied(gtc) and self.followed_by():
                self.lock.wait(POLL_S)
            confirmed = self.copied(gtc) and self.journal.history_at(gtc) == history
            if not confirmed and (self.guarded or self.mode != "open" or self.history() != history):
                raise Refusal(504, "the debit may or may not stand")
            return {"gtc": gtc, "confirmed": confirmed}

    def balance(self, account):
        with self.lock:
            self.require("open", "fenced")
            return {"cents": self.journal.balances[account]}

    # Replication, and the publisher's feed

    def followed_by(self):
        return [name for name, (_, at) in self.heard.items() if time.monotonic() - at < SILENCE_S]

    def copied(self, gtc):
        return any(has >= gtc for has, _ in self.heard.values())

    def pull(self, follower, gtc, history, wait):
        """By asking for what comes after `gtc`, a follower also confirms everything up to it."""
        with self.lock:
            if follower in self.followers and self.journal.history_at(gtc) == history:
                self.heard[follower] = gtc, time.monotonic()
                self.lock.notify_all()
                self.lock.wait_for(lambda: self.journal.gtc != gtc, POLL_S if wait else 0)
            if follower not in self.followers:
                raise Refusal(403, f"{follower} may not follow {NAME}")
            if self.journal.history_at(gtc) != history:
                # All at once, so that the follower never holds half a copy.
                self.full_copies += 1
                return self.after(0) | {"entries": list(self.journal.entries)}
            return self.after(gtc)

    def feed(self, gtc):
        with self.lock:
            self.lock.wait_for(lambda: self.journal.gtc != gtc, POLL_S)
            return self.after(min(gtc, self.journal.gtc)) | {"mode": self.mode}

    def after(self, gtc):
        return {"after": gtc, "entries": self.journal.entries[gtc : gtc + BATCH], "end": self.journal.gtc}

    def keep_following(self):
        while True:
            with self.lock:
                source = self.lock.wait_for(lambda: self.source)
            with (
                contextlib.suppress(OSError),
                contextlib.closing(Peer(source, CONTROL_PORT, TOKEN, SILENCE_S)) as peer,
            ):
                while self.copy_from(source, peer):
                    pass
            with self.lock:
                self.linked = self.copying = False
            time.sleep(0.02)

    def copy_from(self, source, peer):
        with self.lock:
            if self.source != source:
                return False
            gtc, history, linked = self.journal.gtc, self.history(), self.linked
        news = peer.post("/pull", follower=NAME, gtc=gtc, history=history, wait=linked)
        with self.lock:
            # It may have been given another part while it waited.
            if (self.source, self.journal.gtc, self.history()) != (source, gtc, history):
                return False
            if news["after"] != gtc:
                self.journal.clear()
                self.linked, self.heard = False, {}
            for entry in news["entries"]:
                self.journal.append(entry)
            self.linked = self.linked or self.journal.gtc == news["end"]
            self.copying = not self.linked
            self.lock.notify_all()
            return True


def main():
    engine = Engine(Journal(Path(os.environ["UNDERWAY_DATA"])))
    commands = {
        "POST /open": engine.open,
        "POST /fence": engine.fence,
        "POST /follow": engine.follow,
        "POST /close": engine.close,
        "POST /stamp": engine.stamp,
        "POST /set-aside": engine.set_aside,
        "POST /erase": engine.erase,
        "POST /stop": engine.stop,
    }
    control = {route: engine.command(action) for route, action in commands.items()} | {
        "GET /status": engine.status,
        "POST /session": engine.begin_session,
        "POST /pull": engine.pull,
        "POST /feed": engine.feed,
    }
    clients = {"POST /debit": engine.debit, "POST /balance": engine.balance}
    signal.signal(signal.SIGTERM, lambda *_: engine.ended.set())
    serve(HOST, PORT, os.environ["UNDERWAY_PASSWORD"], clients)
    serve(HOST, CONTROL_PORT, TOKEN, control)
    threading.Thread(target=engine.keep_following, daemon=True).start()

    engine.ended.wait()
    with engine.lock:
        engine.stop()
    time.sleep(0.1)  # The answer to /stop may still be on its way.


if __name__ == "__main__":
    main()
