"""This module implements the driver interface for PostgreSQL.

The clients are imported on first use, so that the masters and the commands do not pay for psycopg.
"""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Final

from underway.api import EngineSettings
from underway.drivers.capabilities import Capabilities, Connection, Endpoint, LossWording, Store
from underway.drivers.interface import STATE_PATH, TLS_PATH, Access, Credentials, Launch, Login, Session
from underway.drivers.passwords import random_credentials
from underway.drivers.postgres.launch import IMAGE_PATTERN, SECRETS, launch, major_version
from underway.drivers.postgres.pooling import connections_for_each_database
from underway.drivers.postgres.settings import RESERVED
from underway.drivers.postgres.users import APPLICATION_USER, DATABASE, RULES


def _loader(endpoint: Endpoint, answer_s: int) -> AbstractContextManager[Store]:
    from underway.drivers.postgres.loader.store import postgres_store

    return postgres_store(endpoint, answer_s)


def _drill(endpoint: Endpoint, drill_id: str, timeout_s: float) -> Connection:
    from underway.drivers.postgres.drill import PostgresConnection

    return PostgresConnection(endpoint, drill_id, timeout_s)


class PostgresDriver:
    capabilities = Capabilities(
        starter=Path(__file__).with_name("starter.yaml"),
        losses=LossWording(
            kept="every confirmed commit", in_sync="", behind="", restart="A restart would lose nothing"
        ),
        users=RULES,
        pooled_connections=connections_for_each_database,
        protective_config=frozenset(("archive_mode", "archive_command", "archive_library")),
        tls_scheme_suffix="",
        sslmode="require",
        loader=_loader,
        drill=_drill,
        demo_images=("postgres:17.9", "postgres:17.10"),
    )
    setting_pattern = r"^[a-z][a-z0-9_]*(\.[a-z][a-z0-9_]*)?$"
    reserved_settings = RESERVED
    username = APPLICATION_USER
    own_variables = frozenset(
        launch("", 0, "", "", EngineSettings(driver="postgres", image="")).environment
    ) | {*SECRETS}
    image_pattern = IMAGE_PATTERN
    follows_earlier_formats = False
    tls_start: Final = "postgres"

    def __init__(
        self,
        port: int = 5432,
        state_path: str = STATE_PATH,
        stale_after_s: float = 30.0,
        tls_path: str = TLS_PATH,
    ) -> None:
        """`stale_after_s` is how long a standby serves readers without its source."""
        self._stale_after_s = stale_after_s
        self._port = port
        self._tls_path = tls_path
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
        return random_credentials(APPLICATION_USER, SECRETS.values())

    def login(self, credentials: Credentials) -> Login:
        username = credentials.get("username", APPLICATION_USER)
        return Login(username, credentials["password"], DATABASE, "postgresql")

    def launch(self, engine: str, settings: EngineSettings) -> Launch:
        return launch(engine, self._port, f"{self._state_path}/postgres", self._tls_path, settings)

    async def connect(self, access: Access) -> Session:
        from underway.drivers.postgres.server import Server
        from underway.drivers.postgres.session import PostgresSession

        server = Server(access, self._port, self._state_path)
        try:
            await server.claim()
        except BaseException:
            await server.close()
            raise
        return PostgresSession(server, access, self._stale_after_s)
