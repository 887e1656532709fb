import pytest

from tests.drivers.valkey_support import Pods


@pytest.fixture(params=["9.0.3", "9.1.0"])
async def pods(request, tmp_path):
    pods = Pods(tmp_path, request.param)
    yield pods
    await pods.remove()
