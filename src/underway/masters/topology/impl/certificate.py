"""This module issues the certificate that a sub-domain's engines show, and renews it."""

import math
from datetime import datetime, timedelta

from underway.api import Subdomain, Wait, names
from underway.core import Clock, Refused, Unavailable
from underway.core.kube import Secret
from underway.core.pki import Authority, Identity, engine_identity, issued_and_due, signed_by
from underway.masters.topology.impl.credentials import KeptSecrets

_REREAD_S = 60.0
_TRUSTED_AFTER = timedelta(minutes=5)
"""The kubelets need a while to bring a new authority to the routers."""


class EngineCertificate:
    def __init__(self, name: str, kept: KeptSecrets, clock: Clock) -> None:
        self.entries: dict[str, str] | None = None
        self.authority: Authority | None = None
        self._subdomain = name
        self._name = names.certificate_name(name)
        self._kept = kept
        self._clock = clock
        self._seen: tuple[Secret | None, bool] = None, False
        self._present: Identity | None = None
        self._again_at = -math.inf

    async def tend(self, subdomain: Subdomain) -> Wait | None:
        """Keep the certificate good, even without `internalTls`, since an engine may still run with it."""
        secret = self._kept.store.get(self._name)
        if (secret, subdomain.spec.internal_tls) == self._seen and self._clock.now() < self._again_at:
            return None
        try:
            await self._renew(subdomain, secret)
        except (Unavailable, Refused) as error:
            message = f"cannot issue the engines' certificate in Secret {self._name}: {error}"
            return Wait("StepFailed", message, f"kubectl logs deployment/{names.MASTERS}", patience_s=15)
        return None

    async def _renew(self, subdomain: Subdomain, secret: Secret | None) -> None:
        found = self._kept.store.get(names.AUTHORITY) or await self._kept.named(names.AUTHORITY)
        if found is None:
            raise Unavailable(f"Secret {names.AUTHORITY} is missing; `helm upgrade` makes a new one")
        authority = self.authority = Authority(found.text()["ca.key"], found.text()["ca.crt"])
        date, present = self._clock.date(), self._present if secret == self._seen[0] else _usable(secret)
        if not (secret or subdomain.spec.internal_tls):
            self._seen, self._present, self._again_at = (None, False), None, self._clock.now() + _REREAD_S
            return
        if present is None or date >= (due := _due(present, authority)):
            hosts = names.service_hosts(self._subdomain, subdomain.metadata.namespace)
            new = engine_identity(authority, [names.engines_host(self._subdomain), *hosts], date)
            # Until its peers have loaded theirs, an engine must go on trusting the authority of the old one.
            replaced = present.authority if present and not signed_by(present, authority) else ""
            present = Identity(new.key, new.certificate, new.authority + replaced)
            due = _due(present, authority)
        self.entries = present.entries()
        if secret is None or secret.text() != self.entries or not self._kept.owned(subdomain, self._name):
            secret = await self._kept.put(subdomain, self._name, self.entries)
        self._seen, self._present = (secret, subdomain.spec.internal_tls), present
        self._again_at = self._clock.now() + min(_REREAD_S, (due - date).total_seconds())


def _due(identity: Identity, authority: Authority) -> datetime:
    if signed_by(identity, authority):
        return issued_and_due(identity.certificate)[1]
    return issued_and_due(authority.certificate)[0] + _TRUSTED_AFTER


def _usable(secret: Secret | None) -> Identity | None:
    try:
        identity = Identity.from_entries(secret.text() if secret else {})
        identity.as_client()
    except (Refused, ValueError, OSError):
        return None
    return identity
