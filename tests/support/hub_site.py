"""A hub in c1, with c2 and c3 as its members."""

import dataclasses
from concurrent.futures import ThreadPoolExecutor

from tests.support.site import NEW, Site, subdomain
from tests.support.waiting import until
from underway.cli.drilling import Drill

MEMBERS = "c2", "c3"
APART = [["@cluster", "UNLIKE", "hub"], ["@cluster", "UNIQUE"]]


def new_hub_with_members(lab, driver, layout="compact"):
    hub = Site(lab, driver=driver)
    hub.values = {"gateway": {"type": "LoadBalancer"}}
    hub.layout = layout
    hub.deploy()
    with ThreadPoolExecutor() as pool:
        list(
            pool.map(lambda name: hub.underway("join", name), [hub.member(name).cluster for name in MEMBERS])
        )
    return hub


def spread(image=NEW, **settings):
    """An engine in each member."""
    return subdomain(image=image, **{"constraints": APART} | settings)


def target_in(hub, cluster, name="s1"):
    host = hub.members.get(cluster, hub).get("service", name)["spec"]["clusterIP"]
    return dataclasses.replace(hub.target(name), host=host)


def drill_in(hub, cluster, name="s1"):
    """To be started inside that cluster's network."""
    return Drill(hub.driver_of(name).NAME, target_in(hub, cluster, name))


def standing(hub, name):
    return next(each for each in hub.ask("status")["clusters"] if each["name"] == name)


def until_cluster(hub, name, reason):
    until(
        lambda: hub.condition("uwc", name, "Ready").get("reason") == reason, f"{name} to be {reason}", 90, 0.3
    )
