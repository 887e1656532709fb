"""This module says which PostgreSQL settings are ours, which need a restart, and how they are written."""

from collections.abc import Mapping

from underway.api import EngineSettings, amount

NOBODY = "underway_nobody".ljust(64, "_")
"""This names a synchronous standby that can never answer, since a client's name is cut to 63 bytes."""

FLOORED = {
    "max_connections": "100",
    "max_locks_per_transaction": "64",
    "max_prepared_transactions": "0",
    "max_wal_senders": "16",
    "max_worker_processes": "8",
}
"""On a standby, these settings must be at least as high as on its source."""

FIXED = {
    "dynamic_shared_memory_type": "sysv",  # Queries would fill a pod's small /dev/shm, where our files are.
    "fsync": "on",
    "full_page_writes": "on",
    "hot_standby": "on",
    "lc_messages": "C",
    "listen_addresses": "*",
    "password_encryption": "scram-sha-256",
    "recovery_target_timeline": "latest",
    "restart_after_crash": "off",  # The server would come back open.
    "synchronous_commit": "on",
    "unix_socket_directories": "",
    "wal_receiver_status_interval": "1s",
    "wal_receiver_timeout": "5s",
    "wal_sender_timeout": "2s",
}

RESERVED = frozenset(FIXED) | {
    "allow_alter_system",
    "archive_cleanup_command",
    "cluster_name",
    "config_file",
    "data_directory",
    "data_sync_retry",
    "external_pid_file",
    "hba_file",
    "ident_file",
    "include",
    "include_dir",
    "include_if_exists",
    "port",
    "primary_conninfo",
    "primary_slot_name",
    "recovery_end_command",
    "recovery_min_apply_delay",
    "recovery_target",
    "recovery_target_lsn",
    "recovery_target_name",
    "recovery_target_time",
    "recovery_target_xid",
    "restore_command",
    "ssl",
    "ssl_cert_file",
    "ssl_key_file",
    "sync_replication_slots",
    "synchronized_standby_slots",
    "synchronous_standby_names",
    "wal_retrieve_retry_interval",
}

_AT_START = """
    archive_mode autovacuum_freeze_max_age autovacuum_max_workers autovacuum_multixact_freeze_max_age
    autovacuum_worker_slots bonjour bonjour_name commit_timestamp_buffers debug_io_direct event_source
    huge_page_size huge_pages ignore_invalid_pages io_max_combine_limit io_max_concurrency io_method
    jit_provider logging_collector max_active_replication_origins max_files_per_process
    max_logical_replication_workers max_notify_queue_pages max_pred_locks_per_transaction
    max_replication_slots min_dynamic_shared_memory multixact_member_buffers multixact_offset_buffers
    notify_buffers recovery_target_action recovery_target_inclusive reserved_connections
    serializable_buffers shared_buffers shared_memory_type shared_preload_libraries subtransaction_buffers
    superuser_reserved_connections trace_connection_negotiation track_activity_query_size
    track_commit_timestamp transaction_buffers unix_socket_group unix_socket_permissions wal_buffers
    wal_decode_buffer_size wal_level wal_log_hints
"""


def needs_restart(name: str) -> bool:
    """Tell whether a change of this setting needs a restart.

    That includes settings that only a start can check, and an extension's, which only that extension knows.
    """
    unchecked = "." in name or name.startswith("ssl") or name.endswith(("_library", "_libraries"))
    return unchecked or name in FLOORED or name in _AT_START.split()


def at_start(settings: EngineSettings) -> dict[str, str]:
    defaults = FLOORED | {"timezone": "UTC", "log_timezone": "UTC"}
    defaults |= {"wal_level": "logical", "max_replication_slots": "32"}
    return defaults | {name: value for name, value in sorted(settings.config.items()) if needs_restart(name)}


def live(settings: EngineSettings) -> dict[str, str]:
    """Return the settings that need no restart.

    The WAL's limits are among them, as they grow with the volume.
    """
    volume_mib = int(amount(settings.storage.size)) >> 20
    defaults = {
        # ALTER SYSTEM would outrank the values, on one engine.
        "allow_alter_system": "off",
        "max_slot_wal_keep_size": f"{volume_mib // 4}MB",
        "max_wal_size": f"{max(32, min(4096, volume_mib // 8))}MB",
        # An engine of 0.2.0 has started with 1.
        "scram_iterations": "4096",
        "wal_keep_size": f"{min(256, volume_mib // 16)}MB",
    }
    return defaults | {name: value for name, value in settings.config.items() if not needs_restart(name)}


def rendered(settings: Mapping[str, str]) -> str:
    """Write each setting on one line, whatever its value holds."""
    escapes = str.maketrans({"\\": "\\\\", "'": "''", "\n": "\\n", "\r": "\\r"})
    return "".join(f"{name} = '{value.translate(escapes)}'\n" for name, value in settings.items())
