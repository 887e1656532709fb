"""This module holds the files that an upgradable node has beyond those of a plain node."""

from pathlib import Path

from underway.lab.impl.layout import REGISTRY

FIRST_OS = "1"
OS_REPOSITORY = "lab/os"
REBOOT_NOTE = "run/reboot-requested"
CONTAINERD_REGISTRIES = """
[plugins."io.containerd.grpc.v1.cri".registry]
config_path = "/etc/containerd/certs.d"
"""
_REGISTRY_OF_SHORT_NAMES = "docker.io"


def script(name: str) -> str:
    return Path(__file__).with_name(f"{name}.sh").read_text()


def os_release(version: str) -> str:
    return f'ID=underway-lab\nVERSION_ID={version}\nPRETTY_NAME="Underway Lab {version}"'


def configuration(registry_ca: str) -> dict[str, str]:
    """Return the content of each configuration file, by its name under /etc."""
    from_the_depot = f'server = "https://{REGISTRY}"\nca = "/etc/containerd/depot.crt"\n\n[host]'
    return {
        "elemental/deployment.yaml": f"sourceOS:\n  uri: oci://{REGISTRY}/{OS_REPOSITORY}:{FIRST_OS}",
        "containerd/depot.crt": registry_ca,
        f"containerd/certs.d/{REGISTRY}/hosts.toml": from_the_depot,
        f"containerd/certs.d/{_REGISTRY_OF_SHORT_NAMES}/hosts.toml": from_the_depot,
    }
