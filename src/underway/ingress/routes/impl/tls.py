"""This module checks a Route's TLS settings, with certificates from the Route itself or from a Secret."""

from dataclasses import dataclass
from typing import get_args
from weakref import WeakValueDictionary

from underway.api.route import RouteTls
from underway.core.kube import Secret
from underway.core.pki import checked_authorities, checked_identity
from underway.ingress.routes.impl.names import is_object_name
from underway.ingress.routes.impl.rejection import Rejected, Rejection, printable, quoted
from underway.ingress.routes.model import InsecurePolicy

_TLS_SECRET = "kubernetes.io/tls"


@dataclass(frozen=True, repr=False, slots=True, weakref_slot=True)
class Material:
    certificate: str = ""
    private_key: str = ""
    ca_certificate: str = ""
    destination_ca: str = ""
    problem: str = ""


class Materials:
    """This cache parses each PEM once, however many routes have it, and keeps it while one of them does."""

    def __init__(self) -> None:
        self._known: WeakValueDictionary[tuple[bytes, ...], Material] = WeakValueDictionary()

    def of(self, tls: RouteTls, secret: Secret | str | None) -> Material:
        own = _bytes(tls.certificate), _bytes(tls.key)
        certificate, key = _from_secret(tls, secret) if secret_name(tls) else own
        parts = (certificate, key, _bytes(tls.ca_certificate), _bytes(tls.destination_ca))
        if (material := self._known.get(parts)) is None:
            material = self._known[parts] = _parsed(*parts)
        return material


def secret_name(tls: RouteTls | None) -> str:
    return tls.external_certificate.name if tls and tls.external_certificate else ""


def check_tls(tls: RouteTls) -> None:
    if problem := _problem(tls):
        raise Rejected("ExtendedValidationFailed", f"spec.tls: {problem}")


def material_rejection(tls: RouteTls, material: Material) -> Rejection:
    source = f"spec.tls with Secret {name}" if (name := secret_name(tls)) else "spec.tls"
    return Rejection("ExtendedValidationFailed", f"{source}: {material.problem}")


def _problem(tls: RouteTls) -> str | None:
    name = secret_name(tls)
    if tls.termination not in ("edge", "reencrypt", "passthrough"):
        return f"termination is {quoted(tls.termination)}, not edge, reencrypt or passthrough"
    if tls.insecure_policy not in get_args(InsecurePolicy):
        return f"insecureEdgeTerminationPolicy is {quoted(tls.insecure_policy)}, not None, Allow or Redirect"
    if tls.termination == "passthrough":
        if tls.certificate or tls.key or tls.ca_certificate or tls.destination_ca or name:
            return "passthrough takes no certificates, since the pods show their own"
        if tls.insecure_policy == "Allow":
            return "passthrough cannot Allow plain HTTP"
    if tls.termination == "edge" and tls.destination_ca:
        return "destinationCACertificate is only for reencrypt"
    if name and (tls.certificate or tls.key):
        return "give either externalCertificate, or certificate and key"
    if name and not is_object_name(name):
        return f"externalCertificate names {quoted(name)}, which no Secret can be called"
    return None


def _bytes(field: str) -> bytes:
    """Encode a PEM field, replacing no-break spaces.

    A pasted certificate may be indented with them, and they are white space only in text.
    """
    return field.replace("\N{NO-BREAK SPACE}", " ").encode(errors="replace")


def _from_secret(tls: RouteTls, secret: Secret | str | None) -> tuple[bytes, bytes]:
    name = secret_name(tls)
    if secret is None:
        raise Rejected("ExternalCertificatePending", f"Secret {name} has not been read yet")
    if isinstance(secret, str):
        problem = printable(secret, 400)
    elif secret.type != _TLS_SECRET:
        problem = f"its type is {quoted(secret.type)}, not {_TLS_SECRET}"
    elif not (secret.data.get("tls.crt") and secret.data.get("tls.key")):
        problem = "it needs both tls.crt and tls.key"
    else:
        return secret.data["tls.crt"], secret.data["tls.key"]
    raise Rejected("ExternalCertificateValidationFailed", f"Secret {name}: {problem}")


def _parsed(certificate: bytes, key: bytes, ca_certificate: bytes, destination_ca: bytes) -> Material:
    try:
        destination = checked_authorities(destination_ca) if destination_ca else ""
        return Material(*checked_identity(certificate, key, ca_certificate), destination)
    except ValueError as error:
        return Material(problem=str(error))
