"""This module implements the driver interface for PostgreSQL."""

import secrets
from typing import Final

from underway.api import EngineSettings
from underway.drivers.interface import STATE_PATH, Access, Credentials, Launch, Login, Session
from underway.drivers.postgres.capabilities import CAPABILITIES
from underway.drivers.postgres.launch import IMAGE_PATTERN, launch, major_version
from underway.drivers.postgres.postures import APPLICATION_USER, DATABASE
from underway.drivers.postgres.settings import RESERVED


class PostgresDriver:
    capabilities = CAPABILITIES
    setting_pattern = r"^[a-z][a-z0-9_]*(\.[a-z][a-z0-9_]*)?$"
    reserved_settings = RESERVED
    image_pattern = IMAGE_PATTERN
    follows_earlier_formats = False
    tls_start: Final = "postgres"

    def __init__(self, port: int = 5432, state_path: str = STATE_PATH, stale_after_s: float = 30.0) -> None:
        """`stale_after_s` is how long a standby serves readers without its source."""
        self._stale_after_s = stale_after_s
        self._port = port
        self._state_path = state_path

    def port(self, settings: EngineSettings) -> int:
        return self._port

    def self_fence_s(self, settings: EngineSettings) -> float:
        """Return zero, since each commit waits for the follower."""
        return 0.0

    def data_format(self, image: str) -> int | None:
        return major_version(image)

    def reads(self, own: int, other: int) -> bool:
        return own == other

    def new_credentials(self) -> Credentials:
        passwords = ("password", "operator-password", "replication-password")
        return {"username": APPLICATION_USER} | {key: secrets.token_hex(24) for key in passwords}

    def login(self, credentials: Credentials) -> Login:
        return Login(APPLICATION_USER, credentials["password"], DATABASE, "postgresql")

    def launch(self, engine: str, settings: EngineSettings) -> Launch:
        return launch(engine, self._port, f"{self._state_path}/postgres", settings)

    async def connect(self, access: Access) -> Session:
        # Import these late, so that the masters and the commands do not pay for psycopg.
        from underway.drivers.postgres.server import Server
        from underway.drivers.postgres.session import PostgresSession

        server = Server(access, self._port, self._state_path)
        try:
            await server.claim()
        except BaseException:
            await server.close()
            raise
        return PostgresSession(server, access.credentials, self._stale_after_s)
