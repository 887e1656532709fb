"""This module implements the driver interface for a custom engine."""

import secrets
from pathlib import Path
from typing import TYPE_CHECKING, Final

from underway.api import CustomSettings, EngineSettings
from underway.core import Refused, Unavailable
from underway.drivers.capabilities import Capabilities, LossWording
from underway.drivers.custom.answers import Identity, Malformed, Status, read
from underway.drivers.interface import DATA_VARIABLE, HOST_VARIABLE, Access, Credentials, Login, OwnLaunch
from underway.drivers.passwords import random_credentials

if TYPE_CHECKING:
    from underway.drivers.custom.session import CustomSession

_USER = "application"
_SECRETS = {"UNDERWAY_TOKEN": "token", "UNDERWAY_PASSWORD": "password"}
_PLAIN = "UNDERWAY_ENGINE", "UNDERWAY_PORT", "UNDERWAY_CONTROL_PORT"


class CustomDriver:
    # Underway does not know a user's protocol, so it has no loader and no drill for it.
    capabilities = Capabilities(
        starter=Path(__file__).with_name("starter.yaml"),
        losses=LossWording(
            kept="every confirmed write",
            in_sync=", if the engine keeps the driver's contract",
            behind=", and any other write that it lacks would be lost",
            restart="A restart would lose what it has not stored",
        ),
    )
    setting_pattern = r"^[A-Za-z_][A-Za-z0-9_]{0,79}$"
    reserved_settings = frozenset((*_PLAIN, *_SECRETS, HOST_VARIABLE, DATA_VARIABLE))
    own_variables = reserved_settings
    image_pattern = ""
    username = _USER
    follows_earlier_formats = True
    tls_start: Final = "direct"

    def port(self, settings: EngineSettings) -> int:
        return _custom(settings).port

    def self_fence_s(self, settings: EngineSettings) -> float:
        return _custom(settings).self_fence_seconds

    def data_format(self, image: str) -> int | None:
        return None

    def reads(self, own: int, other: int) -> bool:
        return own == other

    def new_credentials(self) -> Credentials:
        return random_credentials(_USER, _SECRETS.values())

    def login(self, credentials: Credentials) -> Login:
        return Login(_USER, credentials["password"], "")

    def launch(self, engine: str, settings: EngineSettings) -> OwnLaunch:
        custom = _custom(settings)
        ours = zip(_PLAIN, (engine, str(custom.port), str(custom.control_port)), strict=True)
        return OwnLaunch(dict(sorted(settings.config.items())) | dict(ours), _SECRETS)

    async def connect(self, access: Access) -> "CustomSession":
        # Every process imports every driver, and a loader would carry the HTTP client for nothing.
        from underway.drivers.custom.connection import Client
        from underway.drivers.custom.session import CustomSession

        custom, host = _custom(access.settings), access.host
        client = Client(custom.control_port, access.credentials["token"])
        try:
            # A pod's address can pass to another pod of the same sub-domain, whose session must go on.
            _require_name(access, read(await client.call(host, "/status"), Identity, "GET /status").engine)
            # The ID is made here, so that no two processes can get the same one, however an engine counts.
            session = secrets.token_hex(16)
            status = read(await client.call(host, "/session", {"session": session}), Status, "POST /session")
            _require_name(access, status.engine)
            if status.session != session:
                raise Malformed("the answer to POST /session breaks the contract: `session` is another one")
        except BaseException:
            await client.close()
            raise
        return CustomSession(client, host, custom.port, status)


def _custom(settings: EngineSettings) -> CustomSettings:
    if settings.custom is None:
        raise Refused("spec.custom: the custom driver needs it")
    return settings.custom


def _require_name(access: Access, found: str) -> None:
    if found != access.engine:
        raise Unavailable(f"the engine at {access.host} is {found}, not {access.engine}")
