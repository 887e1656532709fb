"""This module implements the driver interface for Valkey.

The loader and the drill's client are imported on first use, since most processes need neither of them.
"""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Final

from underway.api import EngineSettings
from underway.core import Unavailable
from underway.drivers.capabilities import Capabilities, Connection, Endpoint, LossWording, Store
from underway.drivers.interface import TLS_PATH, Access, Credentials, Launch, Login, Session
from underway.drivers.passwords import random_credentials
from underway.drivers.valkey import formats
from underway.drivers.valkey.connection import Client, require
from underway.drivers.valkey.launch import (
    APPLICATION_USER,
    FOLLOWER_PREFIX,
    MAX_LAG_S,
    OPERATOR_USER,
    RESERVED,
    SECRETS,
    SETTINGS_VARIABLE,
    launch,
)
from underway.drivers.valkey.progress import Progress
from underway.drivers.valkey.session import ValkeySession
from underway.drivers.valkey.users import RULES, Users

_SPARE_ME = "CLIENT", "NO-EVICT", "on"
"""This command exempts the connection from `maxmemory-clients`."""


def _loader(endpoint: Endpoint, answer_s: int) -> AbstractContextManager[Store]:
    from underway.drivers.valkey.loader.store import valkey_store

    return valkey_store(endpoint, answer_s)


def _drill(endpoint: Endpoint, drill_id: str, timeout_s: float) -> Connection:
    from underway.drivers.valkey.drill import ValkeyConnection

    return ValkeyConnection(endpoint, drill_id, timeout_s)


class ValkeyDriver:
    capabilities = Capabilities(
        starter=Path(__file__).with_name("starter.yaml"),
        losses=LossWording(
            kept="every confirmed write",
            in_sync="; the last moment of plain writes could be lost",
            behind=", and the plain writes that it lacks would be lost",
            restart="A restart could lose its last writes",
        ),
        users=RULES,
        barrier=True,
        protective_config=frozenset(("appendfsync", "save", "aof-load-truncated")),
        loader=_loader,
        drill=_drill,
        demo_images=("valkey/valkey:9.0.3", "valkey/valkey:9.1.0"),
    )
    setting_pattern = r"^[a-z][-a-z0-9_.]{0,79}$"
    reserved_settings = RESERVED
    username = APPLICATION_USER
    own_variables = frozenset((*SECRETS, SETTINGS_VARIABLE))
    image_pattern = ""
    follows_earlier_formats = True
    tls_start: Final = "direct"

    def __init__(self, port: int = 6379, tls_path: str = TLS_PATH) -> None:
        self._port = port
        self._tls_path = tls_path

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
        return random_credentials(APPLICATION_USER, SECRETS.values())

    def login(self, credentials: Credentials) -> Login:
        return Login(APPLICATION_USER, credentials["password"], "0", "redis")

    def launch(self, engine: str, settings: EngineSettings) -> Launch:
        return launch(engine, self._port, settings.config, self._tls_path if settings.internal_tls else None)

    async def connect(self, access: Access) -> Session:
        engine, host, credentials = access.engine, access.host, access.credentials
        port = self._port + 1 if access.trust else self._port
        client, lifeline, counter = (Client(host, port, access.trust) for _ in range(3))
        log_in = "AUTH", OPERATOR_USER, credentials["operator-password"]
        users = Users(access.settings.users, credentials["replication-password"])
        session = ValkeySession(
            client, lifeline, Progress(counter, log_in), users, port if access.trust else None
        )
        try:
            await client.open()
            require(replies := await client.send([log_in, ("CONFIG", "GET", "masteruser"), _SPARE_ME]))
            # A pod's address can pass to another pod of the same sub-domain.
            if replies[1][1] != FOLLOWER_PREFIX + engine:
                raise Unavailable(f"the engine at {host} is not {engine}")
            require(await client.send([("CLIENT", "KILL", "USER", OPERATOR_USER, "SKIPME", "yes")]))
            await lifeline.open()
            # A subscriber is never timed out as idle. Applications may publish anywhere, which does no harm.
            require(await lifeline.send([log_in, _SPARE_ME, ("SUBSCRIBE", "underway-lifeline")]))
        except BaseException:
            await session.close()
            raise
        return session
