"""This module starts, finds and removes the lab."""

import json
import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from underway.lab.errors import LabError
from underway.lab.impl import control_plane
from underway.lab.impl.cache import Cache
from underway.lab.impl.cgroups import Cgroup
from underway.lab.impl.conda import require_extra
from underway.lab.impl.credentials import write_credentials, write_kubeconfig
from underway.lab.impl.host import require_fit_host, require_root
from underway.lab.impl.images import Images
from underway.lab.impl.layout import lay_out
from underway.lab.impl.network import Namespace, link_clusters
from underway.lab.impl.oci import Image
from underway.lab.impl.programs import EARLIER_KUBERNETES_VERSION, Programs
from underway.lab.impl.progress import spinner
from underway.lab.impl.shell import run
from underway.lab.impl.startup import ClusterStartup
from underway.lab.impl.upgrades.depot import Depot
from underway.lab.impl.upgrades.images import upgrade_images
from underway.lab.interface import Lab

_USER_PROGRAMS = ("kubectl", "helm")


@dataclass(frozen=True)
class Lifecycle:
    cache: Cache
    cgroup: Cgroup
    programs: Programs
    images: Images

    def start(self, clusters: int, nodes: int, upgradable: bool) -> Lab:
        lab = self._lab(clusters, nodes, upgradable)
        require_fit_host()
        require_extra()
        with self.cache.locked("lab", timeout=600):
            if self.running():
                raise LabError("A lab is already up. `underway lab down` removes it.")
            self._remove()
            for name in (*control_plane.PROGRAMS, *_USER_PROGRAMS):
                self.programs.path(name)
            images = self.images.preloaded()
            stock = self._fetch_upgrades() if upgradable else []
            try:
                with spinner("Starting the lab"):
                    self._bring_up(lab, images, stock)
                self._size_file.write_text(json.dumps({"clusters": clusters, "nodes": nodes}))
            except LabError as error:
                raise LabError(f"{error} (logs: {self._keep_logs()})") from error
            finally:
                if not self._size_file.exists():
                    self._remove()
        return lab

    def running(self) -> Lab | None:
        try:
            lab = self._lab(**json.loads(self._size_file.read_text()), upgradable=self._depot_folder.exists())
        except (OSError, ValueError):
            return None
        return lab if all(Namespace.of(cluster).holder.pid for cluster in lab.layout) else None

    def stop(self) -> None:
        if self.remains():
            require_root()
            with self.cache.locked("lab", timeout=600):
                self._remove()

    def remains(self) -> list[str]:
        return [
            *(f"process {pid}" for pid in sorted(self.cgroup.processes())),
            *(f"cgroup {folder}" for folder in self.cgroup.folders()),
            *([f"folder {self._folder}"] if self._folder.exists() else []),
        ]

    @property
    def _folder(self) -> Path:
        return self.cache.root / "lab"

    @property
    def _size_file(self) -> Path:
        """This file is written last and removed first, so a lab's folder without it is left from a crash."""
        return self._folder / "size.json"

    @property
    def _depot_folder(self) -> Path:
        return self._folder / "depot"

    def _lab(self, clusters: int, nodes: int, upgradable: bool) -> Lab:
        layout = lay_out(self._folder, self.cgroup, clusters, nodes, upgradable=upgradable)
        depot = Depot(self._depot_folder, self.cgroup.child("depot"), self.images)
        return Lab(self._folder, layout, self.images, depot if upgradable else None)

    def _fetch_upgrades(self) -> list[Image]:
        """Fetch what only an upgradable lab needs, and return the images for its depot."""
        self.programs.registry()
        for name in ("kube-apiserver", "kube-proxy"):
            self.programs.path(name, EARLIER_KUBERNETES_VERSION)
        return upgrade_images(self.images)

    def _bring_up(self, lab: Lab, images: list[Image], stock: list[Image]) -> None:
        self._folder.mkdir(mode=0o700)
        (self._folder / "bin").mkdir()
        for name in _USER_PROGRAMS:
            (self._folder / "bin" / name).symlink_to(self.programs.path(name))
        for cluster in lab.layout:
            write_credentials(cluster)
        for cluster in lab.layout:
            write_kubeconfig(cluster, [other for other in lab.layout if other != cluster])
        startups = [ClusterStartup(cluster, self.programs) for cluster in lab.layout]
        if lab.upgradable:
            lab.depot.stock(stock)
        for startup in startups:
            startup.power_on(lab.depot.ca if lab.upgradable else None)
        link_clusters(lab.layout, self.programs)
        if lab.upgradable:
            lab.depot.start(lab.layout)
        lab.preload(images)
        for startup in startups:
            startup.join_nodes()
        for startup in startups:
            startup.await_ready()

    def _keep_logs(self) -> Path:
        kept = self.cache.root / "failed-start"
        shutil.rmtree(kept, ignore_errors=True)
        kept.mkdir(mode=0o700)
        for pattern in ("*/*.log", "*/*/*.log", "*/*/var/log/*.log"):
            for log in self._folder.glob(pattern):
                shutil.copy(log, kept / "-".join(log.relative_to(self._folder).parts))
        return kept

    def _remove(self) -> None:
        with _interrupts_ignored():
            self._size_file.unlink(missing_ok=True)
            self.cgroup.destroy()
            run(["rm", "-rf", "--one-file-system", self._folder], "remove the lab's folder")


@contextmanager
def _interrupts_ignored() -> Iterator[None]:
    """Ignore Ctrl-C in the block, so that a second one cannot cut short the teardown that the first began."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
