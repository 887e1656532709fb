"""Valkey's clients are imported on first use, since most processes need neither of them."""

from contextlib import AbstractContextManager
from pathlib import Path

from underway.drivers.capabilities import Capabilities, Connection, Endpoint, LossWording, Store


def _loader(endpoint: Endpoint, answer_s: int) -> AbstractContextManager[Store]:
    from underway.drivers.valkey.loader.store import valkey_store

    return valkey_store(endpoint, answer_s)


def _drill(endpoint: Endpoint, drill_id: str, timeout_s: float) -> Connection:
    from underway.drivers.valkey.drill import ValkeyConnection

    return ValkeyConnection(endpoint, drill_id, timeout_s)


CAPABILITIES = Capabilities(
    starter=Path(__file__).with_name("starter.yaml"),
    losses=LossWording(
        kept="every confirmed write",
        in_sync="; the last moment of plain writes could be lost",
        behind=", and the plain writes that it lacks would be lost",
        restart="A restart could lose its last writes",
    ),
    loader=_loader,
    drill=_drill,
    demo_images=("valkey/valkey:9.0.3", "valkey/valkey:9.1.0"),
)
