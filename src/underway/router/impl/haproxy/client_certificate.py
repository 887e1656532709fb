"""This module reads and checks the user's own certificate, for the clients that must use TLS."""

import asyncio
import contextlib
import logging
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from cryptography import x509

from underway.clusters.link import CertificateProblem
from underway.core import Unavailable
from underway.core.pki import has_signed
from underway.router.impl.certificates import Pem, chain_with_key, read_certificates
from underway.router.impl.haproxy.config import render_trial
from underway.router.impl.haproxy.keyring import USERS_PEM
from underway.router.impl.process import start_haproxy

_TRY_AGAIN_S = 60.0


class ClientCertificate:
    def __init__(self, folder: Path | None, program: Path, workdir: Path) -> None:
        self.usable: Pem | None = None
        """This is the last certificate that was usable. Bad files do not take it away."""
        self.problem: CertificateProblem | None = None
        self._folder = folder
        self._program = program
        self._trials = workdir / "trial"
        self._logged = ""
        self._last_tried: Pem | None = None
        self._try_again_at = 0.0
        self._trial_trouble = ""

    async def reread(self, needed: bool) -> None:
        if self._folder is None:
            return
        try:
            chain = _read_chain(self._folder)
            found = chain_with_key(chain, self._folder / "tls.key")
            if found != self.usable:
                await self._try_out(found)
            self.usable, self._logged = found, ""
            self.problem = _expiry(chain[0])
        except Unavailable as error:
            absent = not any(self._folder.glob("[!.]*"))
            message = "the Secret in router.tlsSecret is missing" if absent else str(error)
            self.problem = CertificateProblem(message=message, absent=absent, refusing=self.usable is None)
            outcome = "keeping the last" if self.usable else "sub-domains with clientTls refuse their clients"
            if needed and str(error) != self._logged:
                self._logged = str(error)
                logging.getLogger("router").warning("no usable certificate: %s; %s", error, outcome)

    async def _try_out(self, certificate: Pem) -> None:
        """Load the certificate into a trial HAProxy.

        A certificate that HAProxy refuses would keep the next worker, and so every sub-domain, from starting.
        """
        now = asyncio.get_running_loop().time()
        if certificate != self._last_tried or now >= self._try_again_at:
            self._trial_trouble = ""
            try:
                certificate.write(self._trials / USERS_PEM)
                render = partial(render_trial, self._trials)
                await (await start_haproxy(self._program, self._trials / "control.sock", render)).stop()
            except Unavailable as error:
                self._trial_trouble = str(error)
            self._last_tried, self._try_again_at = certificate, now + _TRY_AGAIN_S
        if self._trial_trouble:
            raise Unavailable(self._trial_trouble)


def _expiry(certificate: x509.Certificate) -> CertificateProblem | None:
    """Report an expired certificate. The router still shows it, since some clients do not verify it."""
    end = certificate.not_valid_after_utc
    return CertificateProblem(message=f"it expired on {end.date()}") if end < datetime.now(UTC) else None


def _read_chain(folder: Path) -> list[x509.Certificate]:
    """Return the certificates in `tls.crt`, followed by those in `ca.crt` that continue the chain."""
    chain = read_certificates(folder / "tls.crt")
    with contextlib.suppress(Unavailable):
        others = read_certificates(folder / "ca.crt")
        while issuers := [each for each in others if each not in chain and has_signed(each, chain[-1])]:
            chain.append(issuers[0])
    return chain
