"""What a router says of its certificate."""

import tempfile
from datetime import timedelta
from pathlib import Path

import pytest

from tests.router.certificates import Authority, mount
from underway.lab import program
from underway.router.impl.haproxy.client_certificate import ClientCertificate

pytestmark = pytest.mark.programs


async def test_each_lack_is_named_until_it_is_mended():
    # Not `tmp_path`, which can be too long for a unix socket.
    with tempfile.TemporaryDirectory() as path:
        folder = Path(path, "secret")
        certificate = ClientCertificate(folder, program("haproxy"), Path(path))

        async def problem_with(files):
            mount(folder, files)
            await certificate.reread(needed=True)
            found = certificate.problem
            return found and (found.message.rpartition("/")[2], found.absent, found.refusing)

        good, other = (Authority().issue("s1", "s1") for _ in range(2))
        missing = "the Secret in router.tlsSecret is missing"
        assert await problem_with({}) == (missing, True, True)
        mismatch = "tls.key is not the key of the certificate"
        assert await problem_with(good | {"tls.key": other["tls.key"]}) == (mismatch, False, True)
        assert await problem_with(good) is None
        assert await problem_with({}) == (missing, True, False)
        assert "expired" in (await problem_with(Authority(age=timedelta(days=5)).issue("s1", "s1")))[0]
