"""The Valkey driver."""

import secrets
from collections.abc import Mapping

from underway.core import Unavailable
from underway.drivers.interface import Credentials, Launch, Login, Session
from underway.drivers.valkey.connection import Line, require
from underway.drivers.valkey.launch import (
    APPLICATION_USER,
    FOLLOWER_PREFIX,
    MAX_LAG_S,
    OPERATOR_USER,
    RESERVED,
    launch,
)
from underway.drivers.valkey.session import ValkeySession


class ValkeyDriver:
    # Lag is counted in whole seconds, so it passes the limit up to a second late. It is looked at once
    # a second, which can add another.
    self_fence_s = MAX_LAG_S + 2.0
    setting_pattern = r"^[a-z][-a-z0-9_.]{0,79}$"
    reserved_settings = RESERVED

    def __init__(self, port: int = 6379) -> None:
        self.port = port

    def new_credentials(self) -> Credentials:
        passwords = ("password", "operator-password", "replication-password")
        return {"username": APPLICATION_USER} | {key: secrets.token_hex(24) for key in passwords}

    def login(self, credentials: Credentials) -> Login:
        return Login(APPLICATION_USER, credentials["password"], "0")

    def launch(self, engine: str, config: Mapping[str, str]) -> Launch:
        return launch(engine, self.port, config)

    async def connect(self, engine: str, host: str, credentials: Credentials) -> Session:
        line, lifeline = Line(host, self.port), Line(host, self.port)
        session = ValkeySession(line, lifeline, credentials["replication-password"])
        log_in = "AUTH", OPERATOR_USER, credentials["operator-password"]
        try:
            await line.open()
            require(replies := await line.send([log_in, ("CONFIG", "GET", "masteruser")]))
            # A pod's address can pass to another pod of the same sub-domain.
            if replies[1][1] != FOLLOWER_PREFIX + engine:
                raise Unavailable(f"the engine at {host} is not {engine}")
            require(await line.send([("CLIENT", "KILL", "USER", OPERATOR_USER, "SKIPME", "yes")]))
            await lifeline.open()
            # A subscriber is never timed out as idle. Applications may publish anywhere, which does no harm.
            require(await lifeline.send([log_in, ("SUBSCRIBE", "underway-lifeline")]))
        except BaseException:
            await session.close()
            raise
        return session
