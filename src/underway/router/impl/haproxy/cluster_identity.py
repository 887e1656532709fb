"""This module reads the cluster's identity, which the router shows to clients and checks engines against."""

import contextlib
import logging
from pathlib import Path

from underway.api import names
from underway.core import Unavailable
from underway.core.pki import encode_certificates
from underway.router.impl.certificates import Identity, Pem, chain_with_key, read_certificates


class ClusterIdentity:
    def __init__(self, folder: Path | None) -> None:
        self.usable: Identity | None = None
        """This is the last identity that was usable. Bad files do not take it away."""
        self._folder = folder
        self._logged = ""

    def reread(self) -> None:
        if self._folder is None:
            return
        try:
            self.usable, self._logged = _read(self._folder), ""
        except Unavailable as error:
            if str(error) != self._logged:
                self._logged = str(error)
                outcome = "keeping the last" if self.usable else "engines with TLS cannot be reached"
                logging.getLogger("router").warning("no usable identity: %s; %s", error, outcome)


def _read(folder: Path) -> Identity:
    authorities = read_certificates(folder / "ca.crt")
    with contextlib.suppress(Unavailable):
        authorities += read_certificates(folder / names.PREVIOUS_AUTHORITY)
    own = chain_with_key(read_certificates(folder / "tls.crt"), folder / "tls.key")
    return Identity(own, Pem(encode_certificates(authorities)))
