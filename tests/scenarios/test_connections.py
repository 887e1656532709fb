"""The lab enforces no NetworkPolicy, so ours are applied to the connections that are really made."""

import contextlib
import json
import threading

import pytest

from tests.datasets.operator.stage import published
from tests.scenarios.running.charging import NAME, charging, provide_source
from tests.support.capture import capturing
from tests.support.network_policies import admits, pod
from tests.support.site import NEW, subdomain
from tests.support.waiting import until

pytestmark = [pytest.mark.lab, pytest.mark.soak]

COMPONENT = "underway.dev/component"


@contextlib.contextmanager
def pods_by_address(site):
    """Every pod of the site that has an address during the block, however short its life."""
    seen = {}
    path = f"/api/v1/namespaces/{site.namespace}/pods?watch=true"

    def follow(lines):
        for line in lines:
            found = json.loads(line)["object"]
            if address := found["status"].get("podIP"):
                seen[address] = found

    with site.start("kubectl", "get", "--raw", path) as watch:
        reader = threading.Thread(target=follow, args=(watch.stdout,))
        reader.start()
        try:
            yield seen
        finally:
            watch.kill()
            reader.join()


def role(of):
    return of["metadata"]["labels"].get(COMPONENT)


def connections_to_engines(capture, pods):
    """Pairs of pods. A node's probes of its own pods are left out, since no policy applies to them."""
    for each in capture.connections():
        for target in (pods[address] for address, _ in each.destinations if address in pods):
            # The first address of a node's range of pods is the node's own.
            node = target["status"]["podIP"].rpartition(".")[0] + ".1"
            if role(target) in ("engine", "companion") and each.sources != {node}:
                assert len(each.sources) == 1, f"a policy would not see the true source of {each}"
                (source,) = each.sources
                assert source in pods, f"{each} to {target['metadata']['name']} comes from no pod of ours"
                yield pods[source], target


def test_every_connection_that_is_made_is_allowed_and_no_other(site):
    provide_source(site)
    with_data = subdomain(image=NEW, datasets={"pricing": published(site, "pricing", 1)})
    with pods_by_address(site) as pods, capturing(site.lab) as capture:
        site.deploy(with_data, charging())
        with site.losing_nothing():
            site.switch_over()
        site.switch_over(NAME)
        site.wait()

    policies = site.list("networkpolicies")
    made = list(connections_to_engines(capture, pods))
    kinds = {(role(source), role(target)) for source, target in made}
    print(f"{len(made)} connections: {sorted(kinds)}")
    assert kinds >= {(each, "engine") for each in ("router", "agent", "engine", "companion", "loader")}
    refused = [pair for pair in made if not admits(policies, *pair)]
    assert [[each["metadata"]["name"] for each in pair] for pair in refused] == []

    engines = [each for each in pods.values() if role(each) in ("engine", "companion")]
    assert len(engines) == 6
    for target in engines:
        own = target["metadata"]["labels"]["underway.dev/subdomain"]
        strangers = [
            pod(site.namespace, {}),
            pod("elsewhere", {COMPONENT: "router"}),
            pod("elsewhere", target["metadata"]["labels"]),
            *(each for each in pods.values() if role(each) == "masters"),
            *(each for each in engines if each["metadata"]["labels"]["underway.dev/subdomain"] != own),
        ]
        assert [each["metadata"] for each in strangers if admits(policies, each, target)] == []

    site.apply(with_data)
    until(lambda: site.names("networkpolicies") == ["underway-s1-e1", "underway-s1-e2"], "the others to go")
