"""The leading agent exports these metrics: its own, and those that its engines give of themselves."""

from collections.abc import Iterable, Iterator

from underway.api import names
from underway.clusters.link import Site, Uplink
from underway.core.metrics import Metric, Sample
from underway.drivers import Vitals

_CONNECTED = Metric("underway_uplink_connected", "Whether this agent is connected to the masters")
_ENGINES = Metric("underway_agent_engines", "How many engines this cluster has")


def _by_field(subject: str, **metrics: tuple[str, str]) -> dict[str, Metric]:
    labels = dict.fromkeys(("subdomain", "engine", subject))
    return {
        field: Metric(f"underway_{subject}_{name}", meaning, *labels)
        for field, (name, meaning) in metrics.items()
    }


_MEMORY = Metric("underway_engine_memory_bytes", "The memory that the engine uses", "subdomain", "engine")
_OF_ENGINE = _by_field(
    "engine",
    connections=("connections", "How many clients are connected"),
    max_connections=("max_connections", "How many clients may be connected"),
    rejected_connections=("rejected_connections_total", "Connections that were turned away at the limit"),
    max_memory=("max_memory_bytes", "The memory at which the engine evicts keys or refuses writes"),
    size=("data_bytes", "The size of the data and its log on the volume"),
    commands=("commands_total", "Commands that the engine has run"),
    keys=("keys", "How many keys the engine has"),
    hits=("key_hits_total", "Reads that found their key"),
    misses=("key_misses_total", "Reads that found no key"),
    evicted_keys=("evicted_keys_total", "Keys that were evicted for want of memory"),
    expired_keys=("expired_keys_total", "Keys that have expired"),
    longest_transaction_s=("longest_transaction_seconds", "The age of the oldest open transaction"),
)
_OF_DATABASE = _by_field(
    "database",
    size=("size_bytes", "The size of the database's files"),
    connections=("connections", "How many sessions use the database"),
    commits=("commits_total", "Transactions that were committed"),
    rollbacks=("rollbacks_total", "Transactions that were rolled back"),
    deadlocks=("deadlocks_total", "Deadlocks that were found"),
    blocks_hit=("block_hits_total", "Blocks that were found in the shared buffers"),
    blocks_read=("block_reads_total", "Blocks that were read from the operating system"),
)
_OF_SLOT = _by_field(
    "slot",
    active=("active", "Whether somebody reads from the replication slot"),
    wal_held=("wal_bytes", "The WAL that the replication slot holds"),
)


def agent_samples(uplink: Uplink, site: Site) -> list[Sample]:
    return [_CONNECTED.at(uplink.connected), _ENGINES.at(len(site.engines()))]


def engine_samples(readings: Iterable[tuple[str, Vitals]]) -> Iterator[Sample]:
    for engine, vitals in readings:
        if (usage := vitals.usage) is None:
            continue
        labels = names.subdomain_of(engine), engine
        yield _MEMORY.at(vitals.memory_used or None, *labels)
        yield from _samples(_OF_ENGINE, usage, *labels)
        for database in usage.databases:
            yield from _samples(_OF_DATABASE, database, *labels, database.name)
        for slot in usage.slots:
            yield from _samples(_OF_SLOT, slot, *labels, slot.name)


def _samples(metrics: dict[str, Metric], figures: object, *labels: str) -> Iterator[Sample]:
    return (metric.at(getattr(figures, field), *labels) for field, metric in metrics.items())
