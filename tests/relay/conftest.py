import contextlib

import pytest

from tests.drivers.valkey_support import Pods
from tests.relay.stage import Stage


@pytest.fixture
async def stage(request, tmp_path):
    pods = Pods(tmp_path, getattr(request, "param", "9.1.0"))
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(pods.remove)
        yield await Stage(pods, tmp_path, stack).build()
