"""This module implements the driver interface for a custom engine."""

import secrets
from typing import Final

from underway.api import CustomSettings, EngineSettings
from underway.core import Refused, Unavailable
from underway.drivers.custom.answers import Identity, Malformed, Status, read
from underway.drivers.custom.capabilities import CAPABILITIES
from underway.drivers.custom.connection import Line
from underway.drivers.custom.session import CustomSession
from underway.drivers.interface import DATA_VARIABLE, HOST_VARIABLE, Access, Credentials, Login, OwnLaunch

_USER = "application"
_SECRETS = {"UNDERWAY_TOKEN": "token", "UNDERWAY_PASSWORD": "password"}
_PLAIN = "UNDERWAY_ENGINE", "UNDERWAY_PORT", "UNDERWAY_CONTROL_PORT"


class CustomDriver:
    capabilities = CAPABILITIES
    setting_pattern = r"^[A-Za-z_][A-Za-z0-9_]{0,79}$"
    reserved_settings = frozenset((*_PLAIN, *_SECRETS, HOST_VARIABLE, DATA_VARIABLE))
    image_pattern = ""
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
        return {"username": _USER} | {key: secrets.token_hex(24) for key in _SECRETS.values()}

    def login(self, credentials: Credentials) -> Login:
        return Login(_USER, credentials["password"], "")

    def launch(self, engine: str, settings: EngineSettings) -> OwnLaunch:
        custom = _custom(settings)
        ours = zip(_PLAIN, (engine, str(custom.port), str(custom.control_port)), strict=True)
        return OwnLaunch(dict(sorted(settings.config.items())) | dict(ours), _SECRETS)

    async def connect(self, access: Access) -> CustomSession:
        custom, host = _custom(access.settings), access.host
        line = Line(custom.control_port, access.credentials["token"])
        try:
            # A pod's address can pass to another pod of the same sub-domain, whose session must go on.
            _require_name(access, read(await line.call(host, "/status"), Identity, "GET /status").engine)
            # The ID is made here, so that no two processes can get the same one, however an engine counts.
            session = secrets.token_hex(16)
            status = read(await line.call(host, "/session", {"session": session}), Status, "POST /session")
            _require_name(access, status.engine)
            if status.session != session:
                raise Malformed("the answer to POST /session breaks the contract: `session` is another one")
        except BaseException:
            await line.close()
            raise
        return CustomSession(line, host, custom.port, status)


def _custom(settings: EngineSettings) -> CustomSettings:
    if settings.custom is None:
        raise Refused("spec.custom: the custom driver needs it")
    return settings.custom


def _require_name(access: Access, found: str) -> None:
    if found != access.engine:
        raise Unavailable(f"the engine at {access.host} is {found}, not {access.engine}")
