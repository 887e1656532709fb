"""The default OS command under a real sh. Its PATH has only stand-ins, which note how they were called."""

import subprocess

import pytest

from underway.releases.nodes.impl.plans import OS_SCRIPT

IMAGE = "os.test/base:2.0"


class Host:
    def __init__(self, folder):
        self.folder, self.root = folder, folder / "host"
        self.last_words = folder / "termination-log"
        for each in ("host/etc/elemental", "host/run", "bin"):
            (folder / each).mkdir(parents=True)

    def has(self, text):
        (self.root / "etc/elemental/deployment.yaml").write_text(text)

    def boot(self):
        for each in (self.root / "run").iterdir():
            each.unlink()

    def run(self, image=IMAGE, failing=None):
        """The exit code, and the calls."""
        calls = self.folder / "calls"
        calls.write_text("")
        for name in ("upgrader", "chroot", "sleep"):
            program = self.folder / "bin" / name
            program.write_text(f'#!/bin/sh\necho {name} $# "$@" >> "$CALLS"\nexit {7 * (name == failing)}\n')
            program.chmod(0o755)
        environment = {"PATH": str(self.folder / "bin"), "UNDERWAY_GOAL": image, "CALLS": str(calls)}
        command = ["/bin/sh", "-c", OS_SCRIPT, "upgrade", self.root, self.last_words]
        code = subprocess.run(command, env=environment, cwd=self.folder, timeout=30).returncode
        return code, calls.read_text().replace(str(self.root), "/host").splitlines()


@pytest.fixture
def host(tmp_path):
    return Host(tmp_path)


@pytest.mark.parametrize(
    "line",
    [
        f"uri: oci://{IMAGE}\n",
        f"uri: oci://{IMAGE}",
        f'uri: "oci://{IMAGE}"\n',
        f"uri: 'oci://{IMAGE}' # now\n",
    ],
)
def test_a_node_that_runs_the_image_is_left_alone(host, line):
    host.has(f"sourceOS:\n\n  digest: sha256:0\n  {line}")
    assert host.run() == (0, [])
    assert host.last_words.read_text() == "current"


@pytest.mark.parametrize(
    "text",
    [
        None,
        "uri: raw:///disk.img",
        "uri: oci://os.test/base:1.0",
        "uri: oci://os.test/base:2.0.1",
        "uri: oci://os-test/base:2.0",
        f"# uri: oci://{IMAGE}",
    ],
)
def test_any_other_is_upgraded_and_rebooted_and_that_pod_never_succeeds(host, text):
    if text:
        host.has(f"sourceOS:\n  {text}\n")
    assert host.run() == (1, [f"upgrader 1 {IMAGE}", "chroot 2 /host reboot", "sleep 1 600"])
    assert not host.last_words.exists()


def test_a_failed_upgrade_reboots_nothing(host):
    assert host.run(failing="upgrader") == (7, [f"upgrader 1 {IMAGE}"])


def test_an_image_that_is_installed_is_current_only_after_a_boot(host):
    assert host.run(failing="chroot")[0] == 7
    host.has(f"uri: oci://{IMAGE}\n")
    assert host.run() == (1, ["chroot 2 /host reboot", "sleep 1 600"])
    host.boot()
    assert host.run() == (0, [])


def test_the_image_stays_text(host):
    image = "a b; $(echo c) *"
    assert host.run(image)[1][0] == f"upgrader 1 {image}"


def test_the_kubelet_finds_nothing_to_expand():
    assert "$(" not in OS_SCRIPT
    assert "$$" not in OS_SCRIPT
