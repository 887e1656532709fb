import pytest
from cryptography.hazmat.primitives.serialization import PrivateFormat

from tests.ingress.routes.certificates import certificate, flipped, key, sha1_certificate
from tests.ingress.routes.made import judged, route, secret
from underway.ingress.routes import Catalogue

LEAF, MIDDLE, ROOT = certificate("leaf", "middle"), certificate("middle", "root"), certificate("root")
EXTERNAL = route(tls={"termination": "edge", "externalCertificate": {"name": "tls"}})


def secured(**tls):
    return judged(route(tls={"termination": "reencrypt", "certificate": LEAF, "key": key("leaf")} | tls))


FAULTS = [
    ("does not fit", {"key": key("root")}),
    ("no private key", {"key": ""}),
    ("several keys", {"key": key("leaf") + key("root")}),
    ("password", {"key": key("leaf", password=b"x")}),
    ("password", {"key": key("leaf", PrivateFormat.TraditionalOpenSSL, b"x")}),
    ("no certificate", {"certificate": ""}),
    ("no PEM block", {"certificate": key("leaf")}),
    ("does not end", {"certificate": LEAF + MIDDLE[:200]}),
    ("damaged", {"certificate": flipped(LEAF, 0)}),
    ("damaged", {"certificate": certificate("rsa"), "key": flipped(key("rsa"), -5)}),
    ("1024 bits", {"certificate": certificate("rsa1024"), "key": key("rsa1024")}),
    ("1024 bits", {"certificate": LEAF + certificate("rsa1024", "root")}),
    ("secp192r1", {"certificate": certificate("p192"), "key": key("p192")}),
    ("neither RSA nor ECDSA", {"certificate": certificate("ed25519"), "key": key("ed25519")}),
    ("SHA1", {"certificate": sha1_certificate("leaf")}),
    ("SHA1", {"certificate": LEAF + sha1_certificate("middle")}),
    ("SHA1", {"destinationCACertificate": sha1_certificate("middle")}),
    ("not issued by", {"caCertificate": ROOT}),
    ("destination CA", {"destinationCACertificate": "x"}),
    ("256 KiB", {"certificate": LEAF + " " * 2**18}),
]


@pytest.mark.parametrize(("problem", "tls"), FAULTS, ids=[problem for problem, _ in FAULTS])
def test_what_would_not_load_is_rejected(problem, tls):
    served, verdict = secured(**tls)
    assert (served, verdict.reason) == (None, "ExtendedValidationFailed")
    assert problem in verdict.message


def test_pem_is_put_in_order_and_written_anew():
    untidy = f"Bag Attributes\n{MIDDLE}{key('leaf', PrivateFormat.TraditionalOpenSSL)}{LEAF}{MIDDLE}"
    served, _ = secured(
        certificate=untidy.replace("\n", "\r\n  "),
        key="",
        caCertificate=ROOT + MIDDLE,
        destinationCACertificate=key("root") + ROOT,
    )
    assert (served.certificate, served.private_key) == (LEAF + MIDDLE, key("leaf"))
    assert (served.ca_certificate, served.destination_ca) == (ROOT, ROOT)


def test_an_old_root_is_left_out():
    served, _ = secured(certificate=certificate("leaf", "rsa"), caCertificate=sha1_certificate("rsa"))
    assert (served.certificate, served.ca_certificate) == (certificate("leaf", "rsa"), "")


def test_a_key_in_the_wrong_field_is_not_quoted():
    _, verdict = judged(route(path=key("leaf")))
    assert verdict.message.startswith("spec.path: PEM text must")


def test_a_route_follows_its_secret():
    catalogue = Catalogue({})
    catalogue.put_route("shop/web", EXTERNAL)
    assert catalogue.wanted_secrets() == {"shop/tls"}
    assert catalogue.verdict("shop/web").reason == "ExternalCertificatePending"
    for given, reason in [
        ("it is forbidden", "ExternalCertificateValidationFailed"),
        (secret(LEAF, key("leaf"), type_="Opaque"), "ExternalCertificateValidationFailed"),
        (secret(LEAF, key("root")), "ExtendedValidationFailed"),
        (secret(LEAF, key("leaf")), ""),
    ]:
        catalogue.put_secret("shop/tls", given)
        assert catalogue.verdict("shop/web").reason == reason
    assert catalogue.take()[0].routes["shop:web"].certificate == LEAF
    catalogue.put_secret("shop/tls", secret(ROOT, key("root")))
    assert catalogue.take()[0].routes["shop:web"].certificate == ROOT
    catalogue.put_route("shop/web", None)
    assert not catalogue.wanted_secrets()


def test_what_stands_around_the_blocks_need_not_be_text():
    given = secret(LEAF, key("leaf"))
    given.data["tls.crt"] = b"Bag Attributes\n    friendlyName: caf\xe9\n" + given.data["tls.crt"]
    assert judged(EXTERNAL, secrets=(given,))[0].certificate == LEAF
    assert secured(certificate=LEAF.replace("\n", "\n\xa0\xa0"))[0].certificate == LEAF


def test_another_namespaces_secret_is_not_used():
    assert judged(EXTERNAL, secrets=(secret(LEAF, key("leaf"), "bank"),))[0] is None
