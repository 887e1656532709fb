"""The drill must see what it claims to see."""

import os
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest

from tests.cli.drilling.servers import PASSWORD, Relay, Server, until, write_more
from tests.support.ports import free_port
from underway.cli.drilling import Drill, Patience
from underway.core import Refused, Unavailable

pytestmark = pytest.mark.programs


@pytest.fixture
def primary(tmp_path):
    with Server(tmp_path / "primary") as server:
        yield server


@pytest.fixture
def replica(tmp_path, primary):
    with Server(tmp_path / "replica") as server:
        server.follow(primary)
        yield server


def test_a_quiet_run_finds_nothing_and_leaves_only_the_users_data(primary):
    primary.admin.set("theirs", "kept")
    with Drill("valkey", primary.target) as drill:
        write_more(drill)
        drill.stop_writing()
        stored = primary.stored_writes()
        result = drill.finish()
        assert drill.finish() == result
    assert (result.acknowledged, result.lost) == (stored, 0)
    assert (result.refused, result.errors, result.reconnects) == (0, 0, 0)
    assert primary.admin.keys() == [b"theirs"]


def test_it_sees_a_single_lost_write(primary):
    with Drill("valkey", primary.target) as drill:
        write_more(drill)
        assert primary.admin.setbit(primary.admin.keys()[0], 0, 0) == 1
        write_more(drill)
        assert drill.finish().lost == 1


def test_its_trace_shows_when_the_clients_were_cut_off(primary):
    with Drill("valkey", primary.target) as drill:
        write_more(drill)
        before_s = time.monotonic()
        primary.kill()
        primary.start()
        until(lambda: drill.progress().reconnects == 4)
        write_more(drill)
        trace = drill.trace()
    (interruption,) = trace.interruptions
    assert 0 < interruption.from_s < interruption.to_s < trace.length_s
    assert trace.origin_s < before_s < trace.origin_s + interruption.to_s
    assert len(trace.slots) > 1


def test_it_reads_back_a_long_bitmap(primary):
    with Drill("valkey", primary.target) as drill:
        for key in primary.admin.scan_iter():
            primary.admin.setrange(key, 100_000, b"\r\n")
        assert drill.finish().lost == 0


def test_it_sees_what_a_replica_promoted_too_early_never_got(primary, replica):
    with Drill("valkey", primary.target) as drill:
        until(replica.stored_writes)
        replica.admin.replicaof("NO", "ONE")
        write_more(drill)
        survivors = replica.stored_writes()
        result = drill.finish(replica.target)
    assert result.lost == result.acknowledged - survivors >= 40


def test_with_confirmation_only_what_the_replica_has_is_counted(primary, replica):
    with Drill("valkey", primary.target, confirm=True) as drill:
        write_more(drill)
        replica.admin.replicaof("NO", "ONE")
        until(lambda: primary.stored_writes() > replica.stored_writes())
        drill.stop_writing()
        unconfirmed = primary.stored_writes() - drill.progress().acknowledged
        assert unconfirmed > 0
        assert drill.finish(replica.target).lost == 0


def test_it_sees_refused_connections_and_a_blank_restart(primary):
    with Drill("valkey", primary.target) as drill:
        primary.kill()
        until(lambda: drill.progress().refused)
        before = drill.progress().acknowledged
        primary.start()
        until(lambda: drill.progress().reconnects == 4)
        result = drill.finish()
    assert result.refused > 0
    assert result.acknowledged >= result.lost >= before


@pytest.mark.parametrize(("cuts", "refused"), [(1, 0), (2, 1), (3, 2)])
def test_one_unanswered_connection_is_a_cut_and_more_are_refusals(primary, cuts, refused):
    with Relay(primary.target) as relay, Drill("valkey", relay.target) as drill:
        relay.to_cut = cuts
        writers = [client for client in primary.admin.client_list() if client["cmd"] == "setbit"]
        primary.admin.client_kill_filter(_id=writers[0]["id"])
        until(lambda: drill.progress().reconnects)
        result = drill.finish()
    assert (result.refused, result.reconnects, result.lost) == (refused, 1, 0)


def test_a_pause_shows_in_its_own_lap_only(primary):
    with Drill("valkey", primary.target) as drill:
        primary.admin.client_pause(60_000, all=False)
        until(lambda: drill.progress().longest_pause_ms > 300)
        primary.admin.client_unpause()
        pause_ms = drill.lap()
        assert pause_ms > 300
        until(lambda: drill.lap() < pause_ms)
        assert drill.finish().longest_pause_ms >= pause_ms


def test_clients_stay_on_a_demoted_engine_and_the_outage_counts_to_the_end(primary):
    with Drill("valkey", primary.target, patience=Patience(reply_s=0.5, delete_s=0)) as drill:
        primary.admin.replicaof("127.0.0.1", free_port())
        until(lambda: drill.progress().errors > 8)
        assert drill.lap() >= 500
        result = drill.finish()
    assert result.longest_pause_ms >= 500
    assert (result.reconnects, result.lost) == (0, 0)


def test_a_silent_engine_makes_the_clients_reconnect(primary):
    with Drill("valkey", primary.target, patience=Patience(reply_s=0.3)) as drill:
        primary.process.send_signal(signal.SIGSTOP)
        until(lambda: drill.progress().refused)
        primary.process.send_signal(signal.SIGCONT)
        until(lambda: drill.progress().reconnects >= 4)
        assert drill.finish().lost == 0


def test_a_failed_reading_can_be_repeated(primary):
    with Drill("valkey", primary.target, patience=Patience(read_back_s=0.1)) as drill:
        with pytest.raises(Unavailable, match="cannot reach"):
            drill.finish(replace(primary.target, port=free_port()))
        assert drill.finish().lost == 0


def test_it_writes_to_the_named_database_and_cleans_up_without_finishing(primary):
    with Drill("valkey", replace(primary.target, database="3")):
        assert list(primary.admin.info("keyspace")) == ["db3"]
    assert not primary.admin.info("keyspace")


def test_it_says_why_it_cannot_start(primary):
    with (
        pytest.raises(Refused, match="WRONGPASS"),
        Drill("valkey", replace(primary.target, password="wrong")),
    ):
        pass
    nobody = replace(primary.target, port=free_port())
    with (
        pytest.raises(Unavailable, match="cannot reach"),
        Drill("valkey", nobody, patience=Patience(start_s=0.5)),
    ):
        pass
    with pytest.raises(Refused, match="no drill for the driver"):
        Drill("abacus", primary.target)
    assert PASSWORD not in repr(primary.target)


CALLER = """
import signal, sys
from underway.cli.drilling import Drill
from underway.drivers.capabilities import Endpoint
signal.signal(signal.SIGINT, lambda *_: None)
with Drill("valkey", Endpoint("127.0.0.1", int(sys.argv[1]), "default", input(), "0")) as drill:
    while True:
        print(drill.lap(), flush=True)
        input()
"""


def test_the_writer_outlives_ctrl_c_but_not_its_parent(primary):
    command = [sys.executable, "-c", CALLER, str(primary.target.port)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, start_new_session=True, **pipes) as caller:
        print(PASSWORD, file=caller.stdin, flush=True)
        assert caller.stdout.readline()
        (cmdline,) = [path.with_name("cmdline") for path in _children(caller.pid)]
        assert PASSWORD not in cmdline.read_text()
        os.killpg(caller.pid, signal.SIGINT)
        print(file=caller.stdin, flush=True)
        assert caller.stdout.readline()
        caller.kill()
    until(lambda: not _read(cmdline))
    assert not primary.admin.keys()


def _children(pid):
    return [path for path in Path("/proc").glob("[0-9]*/status") if f"\nPPid:\t{pid}\n" in _read(path)]


def _read(path):
    try:
        return path.read_text()
    except OSError:
        return ""
