"""This module implements the driver interface for Valkey."""

import secrets
from typing import Final

from underway.api import EngineSettings
from underway.core import Unavailable
from underway.drivers.interface import Access, Credentials, Launch, Login, Session
from underway.drivers.valkey import formats
from underway.drivers.valkey.capabilities import CAPABILITIES
from underway.drivers.valkey.connection import Line, require
from underway.drivers.valkey.launch import (
    APPLICATION_USER,
    FOLLOWER_PREFIX,
    MAX_LAG_S,
    OPERATOR_USER,
    RESERVED,
    launch,
)
from underway.drivers.valkey.progress import Progress
from underway.drivers.valkey.session import ValkeySession

_SPARE_ME = "CLIENT", "NO-EVICT", "on"
"""This command exempts the connection from `maxmemory-clients`."""


class ValkeyDriver:
    capabilities = CAPABILITIES
    setting_pattern = r"^[a-z][-a-z0-9_.]{0,79}$"
    reserved_settings = RESERVED
    image_pattern = ""
    follows_earlier_formats = True
    tls_start: Final = "direct"

    def __init__(self, port: int = 6379) -> None:
        self._port = port

    def port(self, settings: EngineSettings) -> int:
        return self._port

    def self_fence_s(self, settings: EngineSettings) -> float:
        # Lag is counted in whole seconds, so it passes the limit up to a second late. It is looked at once
        # a second, which can add another.
        return MAX_LAG_S + 2.0

    def data_format(self, image: str) -> int | None:
        return formats.format_of_image(image)

    def reads(self, own: int, other: int) -> bool:
        return formats.reads(own, other)

    def new_credentials(self) -> Credentials:
        passwords = ("password", "operator-password", "replication-password")
        return {"username": APPLICATION_USER} | {key: secrets.token_hex(24) for key in passwords}

    def login(self, credentials: Credentials) -> Login:
        return Login(APPLICATION_USER, credentials["password"], "0", "redis")

    def launch(self, engine: str, settings: EngineSettings) -> Launch:
        return launch(engine, self._port, settings.config)

    async def connect(self, access: Access) -> Session:
        engine, host, credentials = access.engine, access.host, access.credentials
        line, lifeline = Line(host, self._port), Line(host, self._port)
        log_in = "AUTH", OPERATOR_USER, credentials["operator-password"]
        progress = Progress(Line(host, self._port), log_in)
        session = ValkeySession(line, lifeline, progress, credentials["replication-password"])
        try:
            await line.open()
            require(replies := await line.send([log_in, ("CONFIG", "GET", "masteruser"), _SPARE_ME]))
            # A pod's address can pass to another pod of the same sub-domain.
            if replies[1][1] != FOLLOWER_PREFIX + engine:
                raise Unavailable(f"the engine at {host} is not {engine}")
            require(await line.send([("CLIENT", "KILL", "USER", OPERATOR_USER, "SKIPME", "yes")]))
            await lifeline.open()
            # A subscriber is never timed out as idle. Applications may publish anywhere, which does no harm.
            require(await lifeline.send([log_in, _SPARE_ME, ("SUBSCRIBE", "underway-lifeline")]))
        except BaseException:
            await session.close()
            raise
        return session
