"""This module says what routers offer to clients, and what an agent's report on them means for those."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta, Struct

from underway.api import EngineSettings, names
from underway.drivers import ClientTls, Driver


def offered_tls(driver: Driver, settings: EngineSettings) -> ClientTls:
    """Return how clients may begin TLS. A custom server may speak first, so no router waits to see."""
    return "" if settings.custom else driver.tls_start


class CertificateProblem(Struct, frozen=True, kw_only=True):
    """This is why a router has no certificate that clients would accept, or will lack one after a restart."""

    message: str
    secret: Annotated[str, Meta(pattern=r"^[-.a-z0-9]{0,253}\Z")] = ""
    """This is that cluster's `router.tlsSecret`."""
    absent: bool = False
    """Nothing of that Secret is mounted."""
    refusing: bool = False
    """The router has no earlier certificate to go on with."""


@dataclass(frozen=True)
class RouterTrouble:
    reason: str
    message: str
    next: str
    total: bool
    """No client gets through in that cluster."""


class RoutersReport(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The defaults are what an agent of an earlier version is taken to mean."""

    none_ready: bool = False
    certificate: CertificateProblem | None = None
    """This is the worst problem among the routers that are ready."""
    users_certificate: bool = False
    """Some router has a `router.tlsSecret`."""
    all_refuse_tls: bool = False
    tls_needed: bool = False
    """Some route has TLS."""
    relays: bool = False
    """Every router has the relay, and so can lead to a sealed engine."""
    count: int = 0
    """There are this many router pods, beside those that are leaving."""
    leaving: tuple[str, ...] = ()
    """These routers are out of their Services, and wait for their sessions to end."""
    broken_pools: dict[str, str] = {}
    """This says for each of these sub-domains why a router that is ready cannot run its pool."""

    def trouble(self, cluster: str, tls: bool, subdomain: str = "") -> RouterTrouble | None:
        """Return the trouble, if any, for a sub-domain's clients. `tls` says whether it has `clientTls`."""
        if self.none_ready:
            message = f"no router of {cluster} is ready, so clients there cannot connect"
            look = f"kubectl describe pods -l {names.COMPONENT_LABEL}=router"
            return RouterTrouble("NoRouter", message, look, total=True)
        if not tls or (problem := self.certificate) is None:
            return self._pool_trouble(cluster, subdomain)
        effect = "so they close every client that needs TLS"
        if not self.all_refuse_tls:
            effect = (
                "so some close every client that needs TLS" if problem.refusing else "so clients will fail"
            )
        message = f"the routers of {cluster} lack a usable certificate, {effect}: {problem.message}"
        return RouterTrouble("NoCertificate", message, _remedy(cluster, problem), self.all_refuse_tls)

    def _pool_trouble(self, cluster: str, subdomain: str) -> RouterTrouble | None:
        if (why := self.broken_pools.get(subdomain)) is None:
            return None
        message = f"a router of {cluster} cannot run the pool, so its clients there wait: {why}"
        look = f"kubectl logs -l {names.COMPONENT_LABEL}=router"
        return RouterTrouble("NoPool", message, look, total=False)


def _remedy(cluster: str, problem: CertificateProblem) -> str:
    if not problem.secret:
        return (
            "kubectl rollout status deployment/underway-router"
            if cluster == names.HUB
            else f"underway join {cluster}"
        )
    if problem.absent:
        return f"kubectl create secret tls {problem.secret} --cert=tls.crt --key=tls.key"
    return f"kubectl edit secret {problem.secret}"
