"""PostgreSQL's clients are imported on first use, so that the masters do not pay for psycopg."""

from contextlib import AbstractContextManager
from pathlib import Path

from underway.drivers.capabilities import Capabilities, Connection, Endpoint, LossWording, Store


def _loader(endpoint: Endpoint, answer_s: int) -> AbstractContextManager[Store]:
    from underway.drivers.postgres.loader.store import postgres_store

    return postgres_store(endpoint, answer_s)


def _drill(endpoint: Endpoint, drill_id: str, timeout_s: float) -> Connection:
    from underway.drivers.postgres.drill import PostgresConnection

    return PostgresConnection(endpoint, drill_id, timeout_s)


CAPABILITIES = Capabilities(
    starter=Path(__file__).with_name("starter.yaml"),
    losses=LossWording(
        kept="every confirmed commit", in_sync="", behind="", restart="A restart would lose nothing"
    ),
    tls_scheme_suffix="",
    sslmode="require",
    loader=_loader,
    drill=_drill,
    demo_images=("postgres:17.9", "postgres:17.10"),
)
