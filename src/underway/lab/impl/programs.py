"""This module says which programs the lab uses, in which versions, and where each comes from."""

from dataclasses import dataclass
from pathlib import Path

from underway.lab.errors import LabError
from underway.lab.impl.cache import Cache
from underway.lab.impl.conda import PREFIX, conda_tree
from underway.lab.impl.debian import DebianTree, debian_tree
from underway.lab.impl.image_files import write_file

KUBERNETES_VERSION = "1.34.3"
EARLIER_KUBERNETES_VERSION = "1.33.4"
_KUBERNETES_VERSIONS = (KUBERNETES_VERSION, EARLIER_KUBERNETES_VERSION)
VALKEY_VERSIONS = ("9.1.0", "9.0.3")
REDIS_VERSIONS = ("8.8.0", "7.2.11")
POSTGRES_VERSIONS = ("17.10", "17.9", "18.6", "18.4")
POSTGRES_PROGRAMS = (
    "initdb",
    "pg_basebackup",
    "pg_controldata",
    "pg_ctl",
    "pg_dump",
    "pg_dumpall",
    "pg_isready",
    "pg_recvlogical",
    "pg_restore",
    "pg_rewind",
    "pg_waldump",
    "postgres",
    "psql",
)

# This maps each program to its package and its versions, the default first.
_FROM_CONDA = {
    "helm": ("kubernetes-helm", ("4.2.0", "3.19.0")),
    "kube-apiserver": ("kubernetes-server", _KUBERNETES_VERSIONS),
    "kube-controller-manager": ("kubernetes-server", _KUBERNETES_VERSIONS),
    "kube-proxy": ("kubernetes-node", _KUBERNETES_VERSIONS),
    "kube-scheduler": ("kubernetes-server", _KUBERNETES_VERSIONS),
    "kubectl": ("kubernetes-client", (KUBERNETES_VERSION,)),
    "redis-cli": ("redis-server", REDIS_VERSIONS),
    "redis-server": ("redis-server", REDIS_VERSIONS),
    "valkey-cli": ("valkey-server", VALKEY_VERSIONS),
    "valkey-server": ("valkey-server", VALKEY_VERSIONS),
    **dict.fromkeys(POSTGRES_PROGRAMS, ("postgresql", POSTGRES_VERSIONS)),
}
_IMAGE_PACKAGES = ("haproxy", "pgbouncer", "busybox-static", "coreutils", "dash", "libstdc++6")
_NODE_PACKAGES = (
    "containerd",
    "runc",
    "containernetworking-plugins",
    "iproute2",
    "nftables",
    "mount",
    "busybox-static",
    "dash",
)
# This maps each program to the name of its tree, and the tree's packages.
_FROM_DEBIAN: dict[str, tuple[str, tuple[str, ...]]] = {
    **dict.fromkeys(("haproxy", "pgbouncer"), ("image-system", _IMAGE_PACKAGES)),
    **dict.fromkeys(("ip", "nft"), ("node-system", _NODE_PACKAGES)),
    "etcd": ("etcd", ("etcd-server",)),
    **dict.fromkeys(("prometheus", "promtool"), ("prometheus", ("prometheus", "promtool"))),
}


@dataclass(frozen=True)
class Programs:
    cache: Cache

    def path(self, name: str, version: str | None = None) -> Path:
        if name in _FROM_DEBIAN:
            if version is not None:
                raise LabError(f"{name} comes only in the version that Debian 13 has.")
            return self._launcher(debian_tree(self.cache, *_FROM_DEBIAN[name]), name)
        # Only PostgreSQL reads files at the paths that were built into it.
        return self.tree(name, version, in_place=name in POSTGRES_PROGRAMS) / PREFIX / "bin" / name

    def tree(self, name: str, version: str | None = None, *, in_place: bool = False) -> Path:
        """Return the conda tree that holds the program."""
        if name not in _FROM_CONDA:
            known = ", ".join(sorted([*_FROM_CONDA, *_FROM_DEBIAN]))
            raise LabError(f"The lab has no program {name!r}. It has {known}.")
        package, versions = _FROM_CONDA[name]
        if version is not None and version not in versions:
            raise LabError(f"The lab has no {name} {version}. It has {', '.join(versions)}.")
        return conda_tree(self.cache, package, version or versions[0], in_place=in_place)

    def image_system(self) -> DebianTree:
        return debian_tree(self.cache, *_FROM_DEBIAN["haproxy"])

    def node_system(self) -> DebianTree:
        return debian_tree(self.cache, *_FROM_DEBIAN["ip"])

    def registry(self) -> Path:
        return self._launcher(debian_tree(self.cache, "registry", ("docker-registry",)), "docker-registry")

    def _launcher(self, tree: DebianTree, name: str) -> Path:
        script = tree.launcher(name)
        return self.cache.entry(name, script, lambda folder: write_file(folder / name, script)) / name
