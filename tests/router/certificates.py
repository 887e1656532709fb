"""An authority for tests, and Secrets as the kubelet mounts them."""

import datetime
import tempfile
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

PEM = serialization.Encoding.PEM


class Authority:
    def __init__(self, name="authority", parent=None, age=datetime.timedelta(0)):
        self._age = age
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])
        self.pem = (parent or self)._sign(self._name, self._key, [x509.BasicConstraints(True, None)])

    def issue(self, name, dns_name, unit=None, key=None, aliases=()):
        """The files of a Secret."""
        key = key or ec.generate_private_key(ec.SECP256R1())
        subject = [x509.NameAttribute(NameOID.COMMON_NAME, name)]
        subject += [x509.NameAttribute(NameOID.ORGANIZATIONAL_UNIT_NAME, unit)] if unit else []
        extensions = [
            x509.SubjectAlternativeName([x509.DNSName(each) for each in (dns_name, *aliases)]),
            x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]),
        ]
        secret = key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        certificate = self._sign(x509.Name(subject), key, extensions)
        return {"tls.crt": certificate, "tls.key": secret, "ca.crt": self.pem}

    def _sign(self, subject, key, extensions):
        now, day = datetime.datetime.now(datetime.UTC) - self._age, datetime.timedelta(days=1)
        builder = x509.CertificateBuilder(
            self._name, subject, key.public_key(), x509.random_serial_number(), now - day, now + day
        )
        for extension in extensions:
            builder = builder.add_extension(extension, critical=False)
        return builder.sign(self._key, hashes.SHA256()).public_bytes(PEM)


def mount(folder: Path, files: dict[str, bytes]) -> Path:
    """Swap all of the files in one step."""
    content = Path(tempfile.mkdtemp(dir=folder.parent))
    for name, data in files.items():
        (content / name).write_bytes(data)
    link = content.with_suffix(".link")
    link.symlink_to(content)
    link.replace(folder)
    return folder
