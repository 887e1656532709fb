"""This module runs a node as a machine, with a root file system, a cgroup tree and a process 1 of its own."""

import json
import shutil
import tempfile
import uuid
from dataclasses import dataclass
from pathlib import Path

from underway.lab.errors import LabError
from underway.lab.impl.control_plane import PROXY_FLAGS
from underway.lab.impl.daemon import Daemon
from underway.lab.impl.image_files import write_file
from underway.lab.impl.images import PAUSE_IMAGE
from underway.lab.impl.layout import DNS_DOMAIN, VOLUMES_ON_NODE, Cluster, Node
from underway.lab.impl.network import Namespace
from underway.lab.impl.oci import Image, write_update
from underway.lab.impl.programs import EARLIER_KUBERNETES_VERSION, Programs
from underway.lab.impl.shell import run
from underway.lab.impl.upgrades import node_files

_SCRIPTS = Path(__file__).parent
_POWER_APPLETS = ("halt", "init", "poweroff", "reboot")
"""A node does not get these tools of busybox, which would restart or stop the real machine."""
_CONTAINERD_SOCKET = "run/containerd/containerd.sock"
_CONTAINERD_CONFIG = f"""\
version = 2

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{PAUSE_IMAGE}"
disable_apparmor = true
disable_hugetlb_controller = true
restrict_oom_score_adj = true

[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/usr/lib/cni"
"""


@dataclass(frozen=True)
class Machine:
    cluster: Cluster
    node: Node

    @property
    def init(self) -> Daemon:
        return Daemon("init", self.node.folder, self.node.cgroup.child("system"))

    def install(self, programs: Programs) -> None:
        """Lay out the disk: cached trees that stay untouched, `changes` on top of them, and `var`."""
        folder = self.node.folder
        changes = folder / "changes"
        for name in ("root", "work", "var/log", "var/lib/kubelet", VOLUMES_ON_NODE):
            (folder / name).mkdir(parents=True)
        for name in ("dev", "mnt", "proc", "run", "sys", "tmp", "var", "usr/bin", "usr/sbin"):
            (changes / name).mkdir(parents=True)
        (folder / "var/run").symlink_to("../run")

        system = programs.node_system()
        (folder / "system").symlink_to(system.root)
        (folder / "kubernetes").symlink_to(self._kubernetes(programs))
        for applet in run([system.executable("busybox"), "--list"], "list busybox's tools").split():
            if applet not in _POWER_APPLETS and not system.executable(applet).exists():
                (changes / "usr/bin" / applet).symlink_to("busybox")
        write_file(changes / "usr/sbin/init", (_SCRIPTS / "init.sh").read_text())
        self._configure(self._configuration())

    def make_upgradable(self, registry_ca: str) -> None:
        """Allow the installed node to pull from the depot and to reboot."""
        containerd = {"containerd/config.toml": _CONTAINERD_CONFIG + node_files.CONTAINERD_REGISTRIES}
        self._configure(node_files.configuration(registry_ca) | containerd)
        write_file(self.node.folder / "changes/usr/sbin/reboot", node_files.script("reboot"))

    def boot(self) -> None:
        # The node sees `top` as its root cgroup. Its processes live one below, as cgroup v2 demands.
        top = self.init.cgroup
        self.init.start(
            [
                *Namespace.of(self.node).entering(),
                *("unshare", "--cgroup"),
                *top.child("init").joining(),
                *("unshare", "--mount", "--uts", "--ipc", "--pid", "--fork", "--kill-child"),
                *("sh", _SCRIPTS / "boot.sh"),
                *(path for pair in top.create().items() for path in pair),
            ]
        )

    def root(self) -> Path | None:
        """Return the root of the node's files as the node sees them, or None while it is off."""
        if (pid := self.init.pid) is None:
            return None
        root = Path(f"/proc/{pid}/root")
        # Until the node has its own root, that path leads to the real machine's.
        return root if root.exists() and not root.samefile("/") else None

    def runtime_is_up(self) -> bool:
        self.init.require()
        root = self.root()
        return root is not None and (root / _CONTAINERD_SOCKET).exists()

    def import_images(self, archive: Path) -> None:
        run(self._ctr("images", "import", "-"), f"import images on {self.node.name}", stdin=archive)

    def update_image(self, image: Image) -> None:
        """Import an image, sending only the layers that the node lacks."""
        purpose = f"list the images on {self.node.name}"
        names = run(self._ctr("images", "list", "--quiet"), purpose).split()
        pause = next((name for name in names if name.endswith(f"/{PAUSE_IMAGE}")), None)
        if pause is None:
            raise LabError(f"{self.node.name} has lost its images. Start a new lab.")
        blobs = run(self._ctr("content", "list", "--quiet"), purpose).split()
        with tempfile.NamedTemporaryFile(dir=self.node.folder) as archive:
            write_update(image, _in_full(image.name, like=pause), blobs, Path(archive.name))
            self.import_images(Path(archive.name))

    def join_cluster(self) -> None:
        kubelet = self.node.folder / "var/lib/kubelet"
        shutil.copy(self.cluster.kubeconfig, kubelet / "kubeconfig.new")
        (kubelet / "kubeconfig.new").rename(kubelet / "kubeconfig")

    def leave_cluster(self) -> None:
        """Remove the kubelet's kubeconfig, so that at the next boot it waits for `join_cluster`."""
        (self.node.folder / "var/lib/kubelet/kubeconfig").unlink(missing_ok=True)

    def _kubernetes(self, programs: Programs) -> Path:
        if not self.cluster.upgradable:
            return programs.tree("kube-proxy")
        # The server's package has a node's programs too.
        program = "kube-apiserver" if self.node == self.cluster.nodes[0] else "kube-proxy"
        return programs.tree(program, EARLIER_KUBERNETES_VERSION)

    def _configure(self, files: dict[str, str]) -> None:
        for name, content in files.items():
            write_file(self.node.folder / "changes/etc" / name, content + "\n")

    def _ctr(self, *arguments: str) -> list[str]:
        enter = ["nsenter", f"--target={self.init.require()}", "--mount", "--"]
        return [*enter, "/usr/bin/ctr", "--namespace=k8s.io", *arguments]

    def _configuration(self) -> dict[str, str]:
        node = self.node
        addresses = {"type": "host-local", "subnet": node.pod_range, "routes": [{"dst": "0.0.0.0/0"}]}
        pod_network = {"cniVersion": "0.4.0", "name": "lab", "plugins": [{"type": "ptp", "ipam": addresses}]}
        return {
            "hostname": node.name,
            "hosts": f"127.0.0.1 localhost\n{node.address} {node.name}",
            "resolv.conf": "",
            "machine-id": uuid.uuid4().hex,
            "os-release": node_files.os_release(node_files.FIRST_OS),
            "passwd": "root:x:0:0::/:/bin/sh",
            "group": "root:x:0:",
            "containerd/config.toml": _CONTAINERD_CONFIG,
            "cni/net.d/10-lab.conflist": json.dumps(pod_network),
            "kubernetes/ca.crt": (self.cluster.pki / "ca.crt").read_text(),
            "kubernetes/kubelet.json": json.dumps(self._kubelet_configuration(), indent=2),
            "default/kubernetes": (
                f'KUBELET_FLAGS="--config=/etc/kubernetes/kubelet.json --node-ip={node.address}"\n'
                f'PROXY_FLAGS="{" ".join(PROXY_FLAGS)}"'
            ),
        }

    def _kubelet_configuration(self) -> dict[str, object]:
        return {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "authentication": {"x509": {"clientCAFile": "/etc/kubernetes/ca.crt"}},
            "clusterDNS": [self.cluster.gateway],
            "clusterDomain": DNS_DOMAIN,
            "resolvConf": "",
            "cgroupDriver": "cgroupfs",
            "cgroupsPerQOS": False,
            "enforceNodeAllocatable": [],
            "failSwapOn": False,
            "makeIPTablesUtilChains": False,
            "oomScoreAdj": 0,
            # The disk is the real machine's, and an image that was collected could not be pulled again.
            "evictionHard": {"memory.available": "0%", "nodefs.available": "0%", "imagefs.available": "0%"},
            "imageGCHighThresholdPercent": 100,
        }


def _in_full(name: str, *, like: str) -> str:
    """Expand an image's name as the kubelet does. `like` is another name that containerd has expanded."""
    registry, library, _ = like.split("/")
    first, slash, _ = name.partition("/")
    if not slash:
        return f"{registry}/{library}/{name}"
    return name if first == "localhost" or {".", ":"} & set(first) else f"{registry}/{name}"
