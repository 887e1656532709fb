"""One Helm release in a namespace of its own, handled as a user would handle it."""

import asyncio
import base64
import contextlib
import json
import os
import secrets
import signal
import subprocess
import sys
from pathlib import Path

from tests.support import postgres_adapter, valkey_adapter
from tests.support.waiting import until
from underway.cli.connect import target
from underway.cli.drilling import Drill
from underway.cli.installation import installation
from underway.cli.moves import switch_over
from underway.cli.options import Options
from underway.cli.status import gather
from underway.cli.wait import until_ready
from underway.core import Unavailable
from underway.install import chart_folder
from underway.lab import program

ADAPTERS = {adapter.NAME: adapter for adapter in (valkey_adapter, postgres_adapter)}
OLD, NEW = "old", "new"
"""They stand for the two images of whichever driver the sub-domain has."""
OPERATORS = "masters", "agent"
_LET_GO = "--type=merge", "-p", '{"metadata":{"finalizers":null}}'


def subdomain(name="s1", image=OLD, **settings):
    """Without a `driver`, it gets the site's."""
    return {"name": name, "image": image, **settings}


class Site:
    def __init__(self, lab, helm="4.2.0", driver="valkey", cluster="c1", namespace=None):
        self.lab = lab
        self.cluster = cluster
        self.members = {}
        self.values = {}
        self.layout = "compact"
        self.driver = ADAPTERS[driver]
        self.namespace = namespace or f"test-{secrets.token_hex(3)}"
        self._helm = program("helm", helm)
        self._deployed = None
        os.environ["KUBECONFIG"] = str(lab.kubeconfig())
        self.kubectl("create", "namespace", self.namespace)
        self.kubectl("label", "namespace", self.namespace, "pod-security.kubernetes.io/enforce=restricted")

    def start(self, *argv):
        command = self.lab.command([str(each) for each in argv], self.cluster)
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(command, env=self.lab.environment(self.cluster), text=True, **pipes)

    def run(self, *argv, stdin="", check=True):
        with self.start(*argv) as process:
            try:
                out, err = process.communicate(stdin, timeout=400)
            finally:
                process.kill()
        assert not check or process.returncode == 0, f"{argv}\n{out}\n{err}"
        return subprocess.CompletedProcess(argv, process.returncode, out, err)

    def kubectl(self, *argv, **how):
        return self.run("kubectl", "-n", self.namespace, *argv, **how)

    def helm(self, *argv, **how):
        self._deployed = None
        return self.run(self._helm, "-n", self.namespace, *argv, **how)

    def underway(self, command, *argv, **how):
        program = sys.executable, "-m", "underway.cli"
        return self.run(*program, *command.split(), "-n", self.namespace, *argv, **how)

    def ask(self, command, *argv):
        return json.loads(self.underway(command, "-o", "json", *argv).stdout)

    def apply(self, *subdomains, chart=None, values=None, flags=(), check=True):
        content = json.dumps(self.values_for(*subdomains) | (values or {}))
        command = ["upgrade", "--install", "underway", chart or chart_folder(), "-f", "-", *flags]
        return self.helm(*command, stdin=content, check=check)

    def values_for(self, *subdomains):
        topology = {"layout": self.layout, "subdomains": list(map(self._in_full, subdomains))}
        return {"topology": topology} | self.values

    def _in_full(self, settings):
        driver, image = settings.get("driver", self.driver.NAME), settings.get("image")
        stock = {"image": ADAPTERS[driver].IMAGES[image]} if image in (OLD, NEW) else {}
        return settings | {"driver": driver} | stock

    def deploy(self, *subdomains, **how):
        if how or subdomains != self._deployed:
            self.apply(*subdomains, **how)
        self.wait()
        self._deployed = None if how else subdomains

    def wait(self):
        """As `underway wait` does, without the second that a new process takes to start."""
        self._call(lambda underway: until_ready(underway, 180, lambda _: None))

    def _call(self, work):
        async def call():
            async with installation(Options(self.cluster, self.namespace)) as underway:
                return await work(underway)

        with self.lab.entered(self.cluster):
            return asyncio.run(call())

    def member(self, cluster):
        """The same namespace in another cluster of the lab."""
        if cluster not in self.members:
            self.members[cluster] = Site(
                self.lab, driver=self.driver.NAME, cluster=cluster, namespace=self.namespace
            )
        return self.members[cluster]

    def homes(self, name="s1"):
        record = self.record(name)
        return {
            each["engine"]: each["cluster"] for each in record["homes"] if each["engine"] in record["members"]
        }

    def site_of(self, engine):
        return self.members.get(self.homes(_subdomain_of(engine))[engine], self) if self.members else self

    def get(self, kind, name):
        return json.loads(
            self.kubectl("get", kind, name, "--ignore-not-found", "-o", "json").stdout or "null"
        )

    def list(self, kind, selector=""):
        return json.loads(self.kubectl("get", kind, "-l", selector, "-o", "json").stdout)["items"]

    def names(self, kind):
        return sorted(each["metadata"]["name"] for each in self.list(kind))

    def status(self, name="s1"):
        return self.get("subdomain", name)["status"]

    def record(self, name="s1"):
        return self.status(name).get("record", {})

    def pair(self, name="s1"):
        record = self.record(name)
        return record["active"]["engine"], record["partner"]["engine"]

    def condition(self, kind, name, type_):
        conditions = self.get(kind, name)["status"].get("conditions", [])
        return next((each for each in conditions if each["type"] == type_), {})

    def until_waiting(self, reason, name="s1", timeout_s=90):
        def waiting():
            found = self.status(name).get("waiting", {})
            return found.get("reason") == reason and found

        return until(waiting, f"{name} to wait with reason {reason}", timeout_s, every_s=0.3)

    def engine_pods(self):
        pods = self.list("pods", "underway.dev/component=engine")
        return {pod["metadata"]["labels"]["underway.dev/engine"]: pod for pod in pods}

    def pod_uids(self):
        return {engine: pod["metadata"]["uid"] for engine, pod in self.engine_pods().items()}

    def leader(self, component):
        """The name of the pod that leads the masters or the agent."""
        return self.get("lease", f"underway-{component}")["spec"]["holderIdentity"].split("_")[0]

    def process_of(self, pod):
        """The id of the first process of one of this site's operator or router pods."""
        pid = _first_process(self.get("pod", pod))
        assert pid, f"{pod} has no process"
        return pid

    def routers(self):
        return self.list("pods", "underway.dev/component=router")

    def until_routers_are_replaced(self):
        """Where no agent closes idle sessions, the old ones would wait for them, and so are killed."""

        def replaced():
            leaving = [pod for pod in self.routers() if "deletionTimestamp" in pod["metadata"]]
            for pod in leaving:
                if not any(each["ready"] for each in pod["status"].get("containerStatuses", ())):
                    _kill(pod)
            return not leaving

        self.kubectl("rollout", "status", "deployment/underway-router")
        until(replaced, "the old routers to go", every_s=0.5)

    def story(self):
        """A function that returns (object, reason) for each of our Events since this call, in order."""
        before = {event["metadata"]["name"] for event in self._events()}

        def told():
            events = [event for event in self._events() if event["metadata"]["name"] not in before]
            return [(event["involvedObject"]["name"], event["reason"]) for event in events]

        return told

    def _events(self):
        events = self.list("events", "app.kubernetes.io/managed-by=underway")
        return sorted(events, key=lambda event: event["eventTime"])

    def driver_of(self, name="s1"):
        return ADAPTERS[self._call(lambda underway: underway.subdomain(name)).spec.driver]

    def target(self, name="s1", pool=False):
        return self._call(lambda underway: target(underway, name, pool=pool))

    def client(self, name="s1"):
        login = self.target(name)
        return self.driver_of(name).Client(login.host, login.username, login.password)

    def reader(self, name="s1", cluster=None):
        """A client of the read Service."""
        service = until(
            lambda: self.members.get(cluster, self).get("service", f"{name}-read"), "a read Service"
        )
        login = self.target(name)
        return self.driver_of(name).Client(service["spec"]["clusterIP"], login.username, login.password)

    def direct(self, engine, operator=False):
        """A client of one engine, past the router."""
        entries = self.get("secret", f"{_subdomain_of(engine)}-credentials")["data"]
        key = "operator-password" if operator else "password"
        driver, password = (
            ADAPTERS[base64.b64decode(entries["type"]).decode()],
            base64.b64decode(entries[key]).decode(),
        )
        if not operator:
            password = self.password_past_routers(_subdomain_of(engine)) or password
        return driver.Client(self.get("pod", f"{engine}-0")["status"]["podIP"], driver.USERS[key], password)

    def password_past_routers(self, name="s1"):
        """A sealed engine takes the loaders' password for the applications' user, and not that user's own."""
        entries = (self.get("secret", f"underway-accounts-{name}") or {}).get("data", {})
        return base64.b64decode(entries.get("loader-password", "")).decode()

    def shell(self, engine, script, check=True):
        """The output of a script that runs in the engine's container, in the folder of its volume."""
        return self.kubectl("exec", f"{engine}-0", "--", "sh", "-c", script, check=check).stdout

    def stall(self, engine, seconds):
        """Hold up a standby's replication, for that long at most. Returns a function that lets it go on."""
        return self.driver_of(_subdomain_of(engine)).stall(self, engine, seconds)

    def drill(self, name="s1", pool=False):
        return Drill(self.driver_of(name).NAME, self.target(name, pool))

    @contextlib.contextmanager
    def losing_nothing(self, name="s1", excused=lambda: 0, pool=False):
        """Write all through the block. No write may be lost or fail, and no connection refused."""
        with self.drill(name, pool) as drill:
            yield drill
            drill.lap()
            result = drill.finish()
        print(result)
        assert result.acknowledged > 0
        assert (result.lost, result.refused, result.errors) == (0, 0, excused()), result

    def switch_over(self, name="s1", to=None):
        return self._call(lambda underway: switch_over(underway, name, to))

    def until_well(self, name="s1", timeout_s=180):
        """Of one sub-domain, and with patience for stalls and for an API server that is away."""

        def well():
            with contextlib.suppress(Unavailable):
                (found,) = (each for each in self._call(gather)["subdomains"] if each["name"] == name)
                return found["ready"] and all(engine["lag"] is not None for engine in found["engines"])

        until(well, f"{name} to be well", timeout_s, every_s=0.3)

    def fault(self, kind, name):
        self.lab.fault(kind, name, namespace=self.namespace)

    @contextlib.contextmanager
    def faulty(self, kind, name):
        self.fault(kind, name)
        try:
            yield
        finally:
            self.fault("heal", name)

    def node_of(self, pod):
        return self.get("pod", pod)["spec"]["nodeName"]

    def kill_leader(self, component):
        """With no resignation and no quick restart, the other replica must wait out the Lease."""
        pod = self.leader(component)
        os.kill(self.process_of(pod), signal.SIGKILL)
        self.kubectl("delete", "pod", pod, "--wait=false")

    def arrange_leaders(self, beside_active=None):
        """Put that component's leader on the active's node, and the other's elsewhere. Returns the node."""
        for _ in range(10):
            self.kubectl("rollout", "status", "deployment/underway-masters", "deployment/underway-agent")
            until(lambda: all(self.leader(each) in self.names("pods") for each in OPERATORS), "leaders")
            self.until_well()
            node = self.node_of(f"{self.pair()[0]}-0")
            wrong = [c for c in OPERATORS if (self.node_of(self.leader(c)) == node) != (c == beside_active)]
            if not wrong:
                return node
            replicas = self.list("pods", f"underway.dev/component={wrong[0]}")
            if wrong[0] == beside_active and node not in {pod["spec"]["nodeName"] for pod in replicas}:
                self.switch_over()
            else:
                self.kubectl("delete", "pod", self.leader(wrong[0]))
        raise AssertionError("the leaders could not be arranged")

    def put_on(self, node, component):
        """Have one of the component's two pods on that node, and of masters or agent the leader."""
        deployment, selector = f"deployment/underway-{component}", f"underway.dev/component={component}"

        def places(count):
            self.kubectl("scale", deployment, f"--replicas={count}")
            until(lambda: len(self.list("pods", selector)) == count, f"{count} pods", every_s=0.3)
            self.kubectl("rollout", "status", deployment)
            return {pod["metadata"]["name"]: pod["spec"]["nodeName"] for pod in self.list("pods", selector)}

        # Pods are spread over the nodes, so a third lands on the one that has none.
        for _ in range(3):
            if list((found := places(2)).values()).count(node) == 1:
                break
            found = places(3)
            crowded = list(found.values()).count(node) > 1
            surplus = next(pod for pod, place in found.items() if (place == node) == crowded)
            self.kubectl("annotate", "pod", surplus, "controller.kubernetes.io/pod-deletion-cost=-1")
        (pod,) = (pod for pod, place in found.items() if place == node)
        if component in OPERATORS:
            if until(lambda: (leader := self.leader(component)) in found and leader, "a leader") != pod:
                self.kubectl("delete", "pod", self.leader(component))
            until(lambda: self.leader(component) == pod, f"{pod} to lead")
            self.kubectl("rollout", "status", deployment)
        return pod

    def diagnose(self):
        for member in self.members.values():
            member.diagnose()
        print(f"==== {self.cluster}")
        for argv in (
            ["get", "underway,pods", "-o", "wide"],
            [
                "logs",
                "-l",
                "underway.dev/component in (masters,agent,hook,role,task)",
                "--prefix",
                "--max-log-requests=40",
                "--tail",
                "80",
            ],
        ):
            print(self.kubectl(*argv, check=False).stdout)
        print(self.underway("status", check=False).stdout)
        for engine in self.engine_pods():
            print(self.kubectl("logs", f"{engine}-0", "--tail", "25", check=False).stdout)
            # Whatever is wrong must not hide the failure that is being explained.
            with contextlib.suppress(Exception):
                print(engine, self.direct(engine, operator=True).describe())

    def discard(self):
        """Faster than an uninstall, and it works whatever state a test has left."""
        for member in self.members.values():
            member.discard()
        self.kubectl("delete", "deployments,jobs", "--all", "--wait=false", check=False)
        self.kubectl("patch", "deployment/underway-agent", *_LET_GO, check=False)
        # A router would wait for its sessions, and the kubelet shortens no grace period.
        with contextlib.suppress(AssertionError):
            for pod in self.routers():
                _kill(pod)
        self.kubectl(
            "delete", "pods", "-l", "underway.dev/component!=engine", "--grace-period=1", check=False
        )
        for name in self.kubectl("get", "underway", "-o", "name", check=False).stdout.split():
            self.kubectl("patch", name, *_LET_GO, check=False)
        self.kubectl("delete", "statefulsets", "--all", "--wait=false", check=False)
        self.kubectl("delete", "pods", "--all", "--grace-period=1", "--wait=false", check=False)
        self.kubectl("delete", "namespace", self.namespace, "--wait=false", "--ignore-not-found")


def _first_process(pod):
    wanted = f"POD_NAME={pod['metadata']['name']}\0", f"POD_IP={pod['status'].get('podIP')}\0"
    for folder in sorted(Path("/proc").glob("[0-9]*"), key=lambda folder: int(folder.name)):
        with contextlib.suppress(OSError):
            environment, command = (folder / "environ").read_bytes(), (folder / "cmdline").read_bytes()
            if all(each.encode() in environment for each in wanted) and b"python" in command:
                return int(folder.name)
    return None


def _kill(pod):
    with contextlib.suppress(ProcessLookupError):
        if pid := _first_process(pod):
            os.kill(pid, signal.SIGKILL)


def _subdomain_of(engine):
    return engine.rpartition("-e")[0]


def in_order(story, *steps):
    """Assert that the steps happened in this order, whatever came between them."""
    rest = iter(story)
    for step in steps:
        assert step in rest, f"{step} is missing or out of order in {story}"
