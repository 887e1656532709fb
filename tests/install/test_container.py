"""The Containerfile, built by Buildah. No registry is asked: the base is made from Debian's packages."""

import os
import shutil
import subprocess
import sys
from importlib.metadata import version

import pytest

from tests.support.checkout import ROOT, plain_environment
from tests.support.site import Site
from underway import __version__

pytestmark = [pytest.mark.soak, pytest.mark.timeout(1800)]

IMAGE = "localhost/built/underway:1"


class Buildah:
    """With its storage in one folder, and no need of a container runtime."""

    def __init__(self, folder):
        self._storage = f"--root={folder}/root", f"--runroot={folder}/run", "--storage-driver=vfs"

    def __call__(self, *argv):
        environment = plain_environment() | {"BUILDAH_ISOLATION": "chroot"}
        return subprocess.check_output(["buildah", *self._storage, *argv], env=environment, text=True).strip()


def make_base(buildah, folder):
    """A minimal Debian 13 with Python 3.13, whose pip looks only in /mnt."""
    root = folder / "base"
    minimal = "--variant=minbase", "--include=python3-venv"
    subprocess.run(["mmdebstrap", "--quiet", *minimal, "trixie", root], check=True)
    (root / "etc/pip.conf").write_text("[global]\nno-index = true\nfind-links = /mnt\n")
    container = buildah("from", "scratch")
    buildah("add", "--quiet", container, root, "/")
    buildah("commit", "--quiet", "--rm", container, "localhost/base")


@pytest.fixture(scope="module")
def buildah(tmp_path_factory):
    """It has built the image."""
    if os.geteuid() != 0 or not all(map(shutil.which, ("buildah", "mmdebstrap"))):
        pytest.skip("it needs root, and Debian's buildah and mmdebstrap")
    folder = tmp_path_factory.mktemp("image")
    buildah = Buildah(folder)
    make_base(buildah, folder)
    # Fetched outside the build, where pip has this machine's settings.
    wanted = "--constraint", ROOT / "constraints.txt", ROOT, "hatchling"
    for_base = "--python-version=3.13", "--only-binary=:all:", f"--dest={folder}/wheels"
    subprocess.run([sys.executable, "-m", "pip", "download", "-q", *for_base, *wanted], check=True)
    local = "--pull-never", "--build-arg=BASE=localhost/base", f"--volume={folder}/wheels:/mnt:ro"
    buildah("build", *local, f"--tag={IMAGE}", ROOT)
    yield buildah
    shutil.rmtree(folder)


def test_it_has_what_the_pods_need_and_nothing_to_build_with(buildah):
    container = buildah("from", "--pull-never", IMAGE)

    def run(*argv):
        return buildah("run", container, "--", *argv)

    assert run("id") == "uid=65532(underway) gid=65532(underway) groups=65532(underway)"
    assert run("underway", "--version") == __version__
    assert "+LUA" in run("haproxy", "-vv")
    assert run("python", "-c", "import aiohttp; print(aiohttp.__version__)") == version("aiohttp")
    run("python", "-c", "import underway.masters.__main__, underway.agent.__main__, underway.loader")
    run("touch", "/var/lib/haproxy/open")
    assert run("sh", "-c", "for each in cc gcc make git; do command -v $each; done; true") == ""


@pytest.mark.lab
def test_pairs_and_the_ingress_run_on_it(buildah, lab, tmp_path):
    archive = tmp_path / "image.tar"
    buildah("push", "--quiet", IMAGE, f"docker-archive:{archive}:{IMAGE}")
    lab.load_image_archive(archive)
    (values := tmp_path / "values.yaml").write_text(
        """
        routes: {enabled: true, replicas: 1}
        topology:
          subdomains:
            - {name: s1, driver: valkey, image: "valkey/valkey:9.1.0"}
            - {name: s2, driver: postgres, image: "postgres:17.10"}
        """
    )
    site = Site(lab)
    try:
        site.underway("install", "-f", values, "--image", IMAGE)
        own = site.list("pods", "app.kubernetes.io/name=underway")
        assert {pod["spec"]["containers"][0]["image"] for pod in own} == {IMAGE}
        for name in "s1", "s2":
            print(result := site.ask("drill", name))
            assert (result["acknowledged"] > 0, result["lost"]) == (True, 0)
    finally:
        site.discard()
