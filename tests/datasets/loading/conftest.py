import contextlib

import pytest

from tests.datasets.loading.engines import InPostgres, InValkey
from tests.support.plain_postgres import PlainPostgres
from tests.support.plain_valkey import PlainValkey


@pytest.fixture(scope="session")
def valkey_server(tmp_path_factory):
    with PlainValkey(tmp_path_factory.mktemp("valkey") / "data") as server:
        yield server


@pytest.fixture(scope="session")
def postgres_server(tmp_path_factory):
    with PlainPostgres(tmp_path_factory.mktemp("postgres") / "data") as server:
        yield server


@pytest.fixture
def valkey(valkey_server):
    with contextlib.closing(InValkey(valkey_server)) as engine:
        yield engine


@pytest.fixture
def postgres(postgres_server):
    with contextlib.closing(InPostgres(postgres_server)) as engine:
        yield engine


@pytest.fixture(params=["valkey", "postgres"])
def engine(request):
    return request.getfixturevalue(request.param)
