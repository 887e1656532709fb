"""This module turns a tenant's PEM into PEM that HAProxy is sure to load.

Only what was parsed is written out again. The limits on strength are those of OpenSSL's security level 2.
Each problem is a ValueError whose text is our own, never the library's, so that it cannot hold a part of a
key.
"""

import re
import ssl

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec, ed448, ed25519, rsa
from cryptography.hazmat.primitives.serialization import (
    load_pem_private_key,
)
from cryptography.x509.oid import PublicKeyAlgorithmOID

from underway.core.pki.pem import UNREADABLE, encode_certificates, encode_key, has_signed

MAX_PEM = 256 * 1024
MAX_CHAIN = 10
MAX_AUTHORITIES = 200

_RSA_BITS = range(2048, 8192 + 1)
_CURVES = ("secp256r1", "secp384r1", "secp521r1")
_HASHES = ("sha224", "sha256", "sha384", "sha512")
_BLOCK = re.compile(rb"-----BEGIN ([A-Z0-9 ]{1,40})-----((?:[^-]|-(?!----))*+)-----END \1-----")

PrivateKey = rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey


def checked_identity(certificate: bytes, key: bytes, ca_certificate: bytes) -> tuple[str, str, str]:
    """Check and return the three inputs, with the key's own certificate first and its issuers in order."""
    authorities = _certificates(ca_certificate, "the CA certificate", MAX_CHAIN) if ca_certificate else []
    if not certificate:
        if key:
            raise ValueError("there is a key but no certificate")
        return "", "", ""
    given = _certificates(certificate, "the certificate", MAX_CHAIN)
    private = _private_key(_blocks(certificate, "the certificate") + _blocks(key, "the key"))
    leaf = next((each for each in given if each.public_key() == private.public_key()), None)
    if leaf is None:
        raise ValueError("the key does not fit the certificate")
    if leaf.public_key_algorithm_oid == PublicKeyAlgorithmOID.RSASSA_PSS:
        raise ValueError("the certificate's key is for RSA-PSS only, which is not supported")
    chain = _chain(leaf, given + authorities)
    if authorities and not set(chain) & set(authorities):
        raise ValueError("the certificate was not issued by the CA certificate")
    # Clients have their roots already, so an old one is left out rather than held against the route.
    issuers = [
        each
        for each in dict.fromkeys(chain + given + authorities)
        if each != leaf and not (_is_root(each) and _weakness(each))
    ]
    for each in (leaf, *issuers):
        if weakness := _weakness(each):
            raise ValueError(f"{'the certificate' if each == leaf else 'an issuer'} {weakness}")
    return (
        encode_certificates([leaf, *(each for each in issuers if each in given)]),
        encode_key(private),
        encode_certificates([each for each in issuers if each not in given]),
    )


def checked_authorities(pem: bytes) -> str:
    found = _certificates(pem, "the destination CA certificate", MAX_AUTHORITIES)
    for each in found:
        if not _is_root(each) and (weakness := _weakness(each)):
            raise ValueError(f"the destination CA certificate {weakness}")
    return encode_certificates(found)


def _blocks(pem: bytes, what: str) -> list[tuple[bytes, bytes]]:
    """Split PEM into blocks. Text between blocks, indentation and the kind of line end do not matter."""
    if len(pem) > MAX_PEM:
        raise ValueError(f"{what} is over {MAX_PEM // 1024} KiB")
    found = _BLOCK.findall(pem)
    if len(found) != pem.count(b"-----BEGIN"):
        raise ValueError(f"{what} has a PEM block that does not end")
    if any(label.startswith(b"ENCRYPTED") or b"Proc-Type:" in body for label, body in found):
        raise ValueError("the key is protected by a password")
    return [(label, _block(label, b"".join(body.split()))) for label, body in found]


def _block(label: bytes, body: bytes) -> bytes:
    return b"-----BEGIN %b-----\n%b\n-----END %b-----\n" % (label, body, label)


def _certificates(pem: bytes, what: str, limit: int) -> list[x509.Certificate]:
    blocks = dict.fromkeys(block for label, block in _blocks(pem, what) if label == b"CERTIFICATE")
    if not blocks:
        raise ValueError(f"{what} has no PEM block that starts with BEGIN CERTIFICATE")
    if len(blocks) > limit:
        raise ValueError(f"{what} has more than {limit} certificates")
    try:
        found = [x509.load_pem_x509_certificate(block) for block in blocks]
        for each in found:
            # These are parsed only when asked for.
            _ = each.public_key(), each.extensions, each.subject, each.issuer
        # HAProxy's parser is OpenSSL's, which refuses some things that the first one takes.
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=encode_certificates(found))
    except (*UNREADABLE, ssl.SSLError):
        raise ValueError(f"{what} is damaged, or of an unknown kind") from None
    return found


def _private_key(blocks: list[tuple[bytes, bytes]]) -> PrivateKey:
    found = {block for label, block in blocks if label.endswith(b"PRIVATE KEY")}
    if len(found) != 1:
        raise ValueError("there are several keys" if found else "there is no private key in PEM form")
    try:
        # The library's own check tests the primes, which holds up all other routes for 50 ms or more.
        key = load_pem_private_key(found.pop(), None, unsafe_skip_rsa_key_validation=True)
    except UNREADABLE:
        raise ValueError("the key is damaged, or of an unknown kind") from None
    if not isinstance(key, PrivateKey):
        raise ValueError("the key is neither RSA nor ECDSA")
    if weakness := _key_weakness(key.public_key()):
        raise ValueError(f"the key is {weakness}")
    if isinstance(key, rsa.RSAPrivateKey) and not _is_consistent(key.private_numbers()):
        raise ValueError("the key is damaged")
    return key


def _is_consistent(key: rsa.RSAPrivateNumbers) -> bool:
    n, e = key.public_numbers.n, key.public_numbers.e
    return (
        min(key.p, key.q, e) > 2
        and max(key.d, key.iqmp, e) < n == key.p * key.q
        and n % 2 == 1
        and (key.dmp1, key.dmq1) == (key.d % (key.p - 1), key.d % (key.q - 1))
        and e * key.dmp1 % (key.p - 1) == e * key.dmq1 % (key.q - 1) == key.iqmp * key.q % key.p == 1
    )


def _key_weakness(key: object) -> str | None:
    if isinstance(key, rsa.RSAPublicKey):
        return None if key.key_size in _RSA_BITS else f"RSA of {key.key_size} bits, not 2048 to 8192"
    if isinstance(key, ec.EllipticCurvePublicKey):
        return None if key.curve.name in _CURVES else f"on {key.curve.name}, not P-256, P-384 or P-521"
    return None if isinstance(key, ed25519.Ed25519PublicKey | ed448.Ed448PublicKey) else "of an old kind"


def _weakness(certificate: x509.Certificate) -> str | None:
    if weakness := _key_weakness(certificate.public_key()):
        return f"has a key that is {weakness}"
    try:
        digest = certificate.signature_hash_algorithm
    except UNREADABLE:
        return "is signed in an unknown way"
    if digest and digest.name not in _HASHES:
        return f"is signed with {digest.name.upper()}, and needs SHA-2"
    return None


def _is_root(certificate: x509.Certificate) -> bool:
    return certificate.subject == certificate.issuer


def _chain(leaf: x509.Certificate, pool: list[x509.Certificate]) -> list[x509.Certificate]:
    """Return the leaf and all its issuers, nearest first. A cross-signed certificate has several issuers."""
    chain = [leaf]
    for child in chain:
        if not _is_root(child) and (weakness := _weakness(child)):
            raise ValueError(f"{'the certificate' if child == leaf else 'an issuer'} {weakness}")
        chain += [each for each in dict.fromkeys(pool) if each not in chain and has_signed(each, child)]
    return chain
