"""This module builds the images that upgrade a node."""

from pathlib import Path

from underway.lab.impl.conda import PREFIX
from underway.lab.impl.daemon import SYSTEM_PATH
from underway.lab.impl.image_files import write_file
from underway.lab.impl.images import Images
from underway.lab.impl.oci import Image, Layer
from underway.lab.impl.programs import KUBERNETES_VERSION
from underway.lab.impl.upgrades.node_files import FIRST_OS, OS_REPOSITORY, os_release, script

_BAD_OS_TAGS = "broken", "unbootable"
OS_TAGS = (FIRST_OS, "2", "3", *_BAD_OS_TAGS)
_KUBERNETES_PROGRAMS = (
    "kube-apiserver",
    "kube-controller-manager",
    "kube-proxy",
    "kube-scheduler",
    "kubelet",
)
_ENVIRONMENT = [f"PATH={SYSTEM_PATH}"]


def upgrade_images(images: Images) -> list[Image]:
    return [*(_os(images, tag) for tag in OS_TAGS), _kubernetes(images), images.helm()]


def _os(images: Images, tag: str) -> Image:
    files = {
        "etc/os-release": os_release(tag) + "\n",
        "usr/bin/upgrader": script(f"{tag}-upgrader" if tag in _BAD_OS_TAGS else "upgrader"),
    }
    layers = [images.base(), _chroot(images), _texts(images, f"os-{tag}", files)]
    return Image(f"{OS_REPOSITORY}:{tag}", layers, {"Cmd": ["sh"], "Env": _ENVIRONMENT})


def _kubernetes(images: Images) -> Image:
    tree = images.programs.tree("kube-apiserver")
    programs = [tree / PREFIX / "bin" / name for name in _KUBERNETES_PROGRAMS]
    layers = [
        images.base(),
        _chroot(images),
        images.copies("kubernetes", "opt/kubernetes", programs),
        _texts(images, "kubernetes-upgrade", {"usr/bin/upgrade": script("kubernetes-upgrade")}),
    ]
    config = {"Entrypoint": ["upgrade"], "Env": _ENVIRONMENT}
    return Image(f"rancher/rke2-upgrade:v{KUBERNETES_VERSION}", layers, config)


def _chroot(images: Images) -> Layer:
    """Return a layer with coreutils' `chroot`. busybox's would run its own `reboot`, not the node's."""
    return images.copies("chroot", "usr/sbin", [images.programs.image_system().executable("chroot")])


def _texts(images: Images, name: str, files: dict[str, str]) -> Layer:
    def add(root: Path) -> None:
        for path, content in files.items():
            write_file(root / path, content)

    return images.layer(name, files, add)
