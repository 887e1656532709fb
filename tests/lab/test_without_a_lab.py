import os
from pathlib import Path

import pytest

from underway.lab import LabError, lab_remains, program, running_lab, start_lab, stop_lab
from underway.lab.impl import shell
from underway.lab.impl.cgroups import own_cgroups
from underway.lab.impl.debian import debian_mirrors
from underway.lab.impl.host import cgroup_problems


@pytest.fixture(autouse=True)
def empty_cache(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def test_stopping_nothing_does_nothing(tmp_path: Path) -> None:
    stop_lab()
    assert running_lab() is None
    assert lab_remains() == []
    assert list(tmp_path.iterdir()) == []


def test_what_a_crash_left_is_no_lab_and_is_removed(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    folder = tmp_path / "underway/lab"
    (folder / "c1").mkdir(parents=True)
    (folder / "size.json").write_text('{"clusters": 1, "nodes": 3}')
    (folder / "c1/network.pid").write_text(str(os.getpid()))  # the id now belongs to a stranger
    assert running_lab() is None
    assert lab_remains() == [f"folder {folder}"]
    stop_lab()
    assert lab_remains() == []


def test_without_root_it_says_how_to_go_on(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    with pytest.raises(LabError, match=r"needs root.*sudo"):
        start_lab()


@pytest.mark.parametrize(("clusters", "nodes"), [(0, 3), (10, 3), (1, 0), (1, 10)])
def test_impossible_sizes_are_refused(clusters: int, nodes: int) -> None:
    with pytest.raises(LabError, match="1 to 9"):
        start_lab(clusters, nodes)


@pytest.mark.parametrize(
    ("name", "version", "message"),
    [
        ("emacs", None, "It has etcd, haproxy"),
        ("helm", "2.0", "It has 4.2.0, 3.19.0"),
        ("haproxy", "3", "Debian 13"),
    ],
)
def test_an_unknown_program_is_refused(name: str, version: str | None, message: str) -> None:
    with pytest.raises(LabError, match=message):
        program(name, version)


def test_the_lab_goes_below_the_callers_cgroups() -> None:
    mountinfo = """\
20 1 8:1 / / rw - ext4 /dev/sda1 rw
31 30 0:27 / /sys/fs/cgroup/unified rw shared:5 - cgroup2 cgroup2 rw
32 30 0:28 / /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct
33 30 0:29 /box /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory
"""
    membership = "3:memory:/box/job\n2:cpu,cpuacct:/\n0::/user.slice\n"
    assert sorted(map(str, own_cgroups(mountinfo, membership).values())) == [
        "/sys/fs/cgroup/cpu,cpuacct",
        "/sys/fs/cgroup/memory/job",
        "/sys/fs/cgroup/unified/user.slice",
    ]


def test_a_missing_input_is_not_blamed_on_the_program(tmp_path):
    with pytest.raises(LabError, match=r"Could not import images: cannot read .*none\.tar: No such file"):
        shell.run(["cat"], "import images", stdin=tmp_path / "none.tar")


@pytest.mark.parametrize(
    ("present", "passed_on", "said"),
    [
        ("cpuset cpu io memory pids", "cpuset cpu memory pids", ""),
        ("cpuset cpu io memory pids", "memory pids", "echo +cpu +cpuset >"),
        ("memory pids", "memory pids", "the cgroup controllers cpu, cpuset, which"),
    ],
)
def test_what_cgroup_v2_lacks_is_named(tmp_path, present, passed_on, said):
    (tmp_path / "cgroup.controllers").write_text(f"{present}\n")
    (tmp_path / "cgroup.subtree_control").write_text(f"{passed_on}\n")
    found = " ".join(cgroup_problems(tmp_path))
    assert said in found if said else not found


def test_what_cgroup_v1_lacks_is_named(tmp_path):
    for name in ("cpu", "cpuset", "memory", "pids"):
        (tmp_path / name).mkdir()
    assert "controllers freezer, which are not mounted" in " ".join(cgroup_problems(tmp_path))


def test_only_a_debian_mirror_will_do():
    ubuntu = "noble http://mirror.example/ubuntu/\nnoble-updates http://mirror.example/ubuntu/\n"
    with pytest.raises(LabError, match=r"Ubuntu\. Set UNDERWAY_DEBIAN_MIRROR"):
        debian_mirrors(ubuntu)
    debian = "bookworm http://mirror.example/debian/\nbookworm-security http://mirror.example/security/\n"
    assert debian_mirrors(ubuntu + debian * 2) == ["http://mirror.example/debian/"]
