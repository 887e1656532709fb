"""This module has an engine load its renewed certificate, once the kubelet has brought that."""

import asyncio
import contextlib
from datetime import datetime

from cryptography import x509

from underway.core import Clock, Refused
from underway.drivers import Obstacle, Session
from underway.drivers.capabilities import Trust

_AGAIN_S = 3.0
_HANDSHAKE_S = 1.0


class ShownCertificate:
    """This class watches the certificate of one session's engine."""

    def __init__(self, host: str, port: int, trust: Trust, clock: Clock) -> None:
        self._address = host, port
        self._trust = trust
        self._clock = clock
        self._confirmed: bytes | None = None
        self._expires: datetime | None = None
        # A session's first moments may be a failover's.
        self._due_at = clock.now() + _AGAIN_S

    @property
    def obstacle(self) -> Obstacle | None:
        expired = self._expires is not None and self._expires < self._clock.date()
        return Obstacle("LoginFails", "its certificate has expired") if expired else None

    async def renew_if_due(self, session: Session, wanted: bytes | None) -> None:
        if wanted in (None, self._confirmed) or self._clock.now() < self._due_at:
            return
        self._due_at = self._clock.now() + _AGAIN_S
        # An engine that is busy, or a Secret that is damaged, is tried again.
        with contextlib.suppress(OSError, ValueError, Refused):
            shown = await self._shown()
            self._expires = shown.not_valid_after_utc
            if shown == x509.load_pem_x509_certificate(wanted or b""):
                self._confirmed = wanted
            else:
                await session.reload_certificate()

    async def _shown(self) -> x509.Certificate:
        async with asyncio.timeout(_HANDSHAKE_S):
            _, writer = await asyncio.open_connection(
                *self._address, ssl=self._trust.context, server_hostname=self._trust.name
            )
        with contextlib.closing(writer):
            return x509.load_der_x509_certificate(writer.get_extra_info("ssl_object").getpeercert(True))
