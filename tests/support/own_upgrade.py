"""From the last release to this checkout and back, with all that a user has stored."""

import contextlib
import copy
import json
import time
from concurrent.futures import ThreadPoolExecutor

from tests.datasets.operator.stage import published, read, whole
from tests.support.logins import log_in
from tests.support.released import VERSION
from tests.support.shop import Shop
from tests.support.site import NEW, subdomain
from tests.support.waiting import until
from underway import __version__
from underway.install import chart_folder

DRIVERS = {"s1": "valkey", "s2": "postgres"}
_ROWS = 100
_PRICES = 7
_MOST_TURNED_AWAY = 250


class OwnUpgrade:
    """A Valkey pair and a PostgreSQL pair, each with a dataset, and an application with a Binding."""

    def __init__(self, site, released, **settings):
        self._site = site
        self._released = released
        self._shop = Shop(site)
        self._began = time.monotonic()
        self._turned_away = 0
        shared = {"datasets": {"pricing": published(site, "pricing", _PRICES)}, **settings}
        self.subdomains = [
            subdomain(name, NEW, driver=driver, bindableFrom=[self._shop.namespace], **shared)
            for name, driver in DRIVERS.items()
        ]

    def there_and_back(self, twice=True):
        """The release is installed, with `subdomains`. The second way back is with restarted engines."""
        self._begin_to_use()
        self._revision = json.loads(self._site.helm("history", "underway", "-o", "json").stdout)[-1][
            "revision"
        ]
        stored = self._stored()
        valkey = self._site.losing_nothing("s1", excused=lambda: self._turned_away)
        with valkey as self._drill, self._site.losing_nothing("s2"):
            pods = self._pods()
            for step in self._upgrade, self._switch_over, self._roll_back, self._upgrade:
                self._take(step, stored)
                assert self._pods() == pods
            if not self._site.members:
                self._take(self._declare_a_user, stored)
                assert self._pods() == pods
            self._take(self._approve, stored)
            if not twice:
                return
            self._take(self._turn_tls_off, stored)
            pods = self._pods()
            for step in self._roll_back, self._switch_over_by_the_release:
                self._take(step, stored)
                assert self._pods() == pods

    def discard(self):
        self._shop.kubectl("delete", "uwb", "--all", "--timeout=20s", check=False)
        self._site.kubectl("delete", "namespace", self._shop.namespace, "--wait=false")

    def _take(self, step, stored):
        print(f"{time.monotonic() - self._began:3.0f} s: {step.__name__}", flush=True)
        errors = self._drill.progress().errors
        step()
        turned_away = self._drill.progress().errors - errors
        # Replication between clusters passes through the routers, and Valkey refuses writes as it reconnects.
        # The released member's fence also refuses the writes of sessions that the new hub leaves open.
        if self._site.members and step in (self._upgrade, self._roll_back, self._switch_over):
            assert turned_away <= _MOST_TURNED_AWAY, (step.__name__, turned_away)
            self._turned_away += turned_away
        else:
            assert not turned_away, step.__name__
        assert self._stored() == stored, step.__name__

    def _begin_to_use(self):
        self._shop.workload("web")
        self._shop.bind(workload={"name": "web"}, env=[{"name": "URL", "key": "uri"}])
        self._shop.until_said("Bound")
        self._entries = list(self._shop.get("secret", "store-binding")["data"])
        for name in DRIVERS:
            self._site.client(name).fill(_ROWS)

    def _upgrade(self):
        with self._touching_no_engine():
            self._site.underway("install", "--timeout=180")
            self._until_running(__version__)
            self._site.wait()
            until(lambda: self._pending() == self._engines_in_hub(), "the pending restarts", every_s=0.5)

    def _roll_back(self):
        with self._touching_no_engine():
            self._site.helm("rollback", "underway", self._revision)
            self._site.until_routers_are_replaced()
            self._until_running(VERSION)
            self._released.underway(self._site, "wait", "--timeout=180")

    def _switch_over(self):
        self._swap(lambda name: self._site.underway("switchover", name))
        self._site.wait()

    def _switch_over_by_the_release(self):
        self._swap(lambda name: self._released.underway(self._site, "switchover", name))
        self._released.underway(self._site, "wait", "--timeout=180")

    def _swap(self, command):
        pairs = [self._site.pair(name) for name in DRIVERS]
        with ThreadPoolExecutor() as pool:
            list(pool.map(command, DRIVERS))
        assert [self._site.pair(name)[::-1] for name in DRIVERS] == pairs

    def _declare_a_user(self):
        """Engines that still have the release's pods take it, and go on waiting for their restart."""
        users = [{"name": "analyst", "access": "read"}]
        with self._touching_no_engine():
            self._site.deploy(*(each | {"users": users} for each in self.subdomains))
        for name, driver in DRIVERS.items():
            login = self._site.ask("connect", name, "--user", "analyst")
            assert log_in(driver, login["host"], login)
        assert self._pending() == self._engines_in_hub()

    def _approve(self):
        before, due = self._pods(), self._engines_in_hub()
        assert set(self._site.ask("approve")["approved"]) == due
        self._site.wait()
        assert {engine for engine, pod in self._pods().items() if pod != before[engine]} == due
        assert not self._pending()
        # With a member on the release, the hub's engine has no peer that could use TLS.
        wanted = [False, False] if self._site.members else [True, True]
        assert [self._site.driver_of(name).follows_by_tls(self._standby(name)) for name in DRIVERS] == wanted
        for engine in due:
            if engine.startswith("s2"):
                assert self._site.direct(engine, operator=True).settings("wal_level") == {
                    "wal_level": "logical"
                }

    def _standby(self, name):
        site = self._site.site_of(engine := self._site.pair(name)[1])
        with site.lab.entered(site.cluster):
            client = site.direct(engine, operator=True)
            client.process()
        return client

    def _turn_tls_off(self):
        """The changelog asks for this before a rollback."""
        self._site.helm("upgrade", "underway", chart_folder(), "--reuse-values", "--set", "internalTls=false")
        self._site.wait()

    @contextlib.contextmanager
    def _touching_no_engine(self):
        before = self._processes(), [self._site.record(name)["epoch"] for name in DRIVERS]
        yield
        assert (self._processes(), [self._site.record(name)["epoch"] for name in DRIVERS]) == before

    def _until_running(self, version):
        """In the hub, with no pod of the other version left to do the work."""
        ours = "underway.dev/component in (masters,agent,router,role)"

        def images():
            return {pod["spec"]["containers"][0]["image"] for pod in self._site.list("pods", ours)}

        until(lambda: images() == {f"underway:{version}"}, f"only {version} to run", 120, every_s=0.5)

    def _sites(self):
        return self._site, *self._site.members.values()

    def _engines_in_hub(self):
        return set(self._site.engine_pods())

    def _pending(self):
        engines = (engine for name in DRIVERS for engine in self._site.status(name)["engines"])
        return {engine["name"] for engine in engines if engine.get("pendingTemplate")}

    def _pods(self):
        return {
            engine: (pod["metadata"]["uid"], pod["status"]["containerStatuses"][0]["restartCount"])
            for site in self._sites()
            for engine, pod in site.engine_pods().items()
        }

    def _processes(self):
        """An engine can also restart inside its container."""
        found = {}
        for site in self._sites():
            with site.lab.entered(site.cluster):
                found |= {each: site.direct(each, operator=True).process() for each in site.engine_pods()}
        return found

    def _stored(self):
        """What must be the same after every step. The Binding's Secret may gain entries."""
        secret = self._shop.get("secret", "store-binding")["data"]
        self._shop.until_said("Bound")
        return {
            "binding": {entry: secret.get(entry) for entry in self._entries},
            "application": self._shop.get("deployment", "web")["metadata"]["generation"],
            **{name: self._data(name) for name in DRIVERS},
        }

    def _data(self, name):
        site = copy.copy(self._site)
        site.driver, client = site.driver_of(name), site.client(name)
        assert read(site, client) == whole(_PRICES)
        assert [client.get(f"key{row + 1}") for row in range(_ROWS)] == [str(row + 1) for row in range(_ROWS)]
        (dataset,) = site.status(name)["datasets"]
        return dataset["state"], dataset["loaded"]["checksum"], site.target(name).password
