"""Green means that an application can log in and write, with a second copy on another node."""

from types import SimpleNamespace

import msgspec
import pytest

from tests.cli.explaining.reports import EARLIER, cluster, condition, report, subdomain, waiting
from underway.api import Subdomain
from underway.cli.explaining.answer import answer
from underway.cli.explaining.subjects import find_subject
from underway.cli.screen import Screen
from underway.cli.status_text import render, status_tree
from underway.cli.wait import warn_of_single_copies

CORDONED = [{"name": "n1", "ready": True, "message": "", "since": EARLIER, "cordoned": True}]


def marks(text):
    """Of the lines on the topology and on s1."""
    return [each.split(" underway in ")[0][-1] for each in text.split("\n") if " underway in " in each] + [
        each.split(" s1 (")[0][-1] for each in text.split("\n") if " s1 (" in each
    ]


def test_a_pair_on_two_nodes_is_green():
    assert marks(render(report(subdomain()))) == ["✓", "✓"]


@pytest.mark.parametrize("waits", [False, True])
@pytest.mark.parametrize(
    "reason", ["DiskFull", "StorageFailing", "MemoryFull", "LoginFails", "TooManyClients", "ReadOnly"]
)
def test_an_open_active_that_takes_no_writes_has_failed(reason, waits):
    wait = waiting(reason, "it takes no writes; mend it", "underway install -f VALUES") if waits else None
    refusal = condition("Available", False, reason, "it takes no writes")
    found = report(subdomain(wait=wait, conditions=[refusal]), nodes=CORDONED)
    text, said = render(found), answer(found, find_subject(found, "s1"))
    assert marks(text) == ["✗", "✗"]
    assert "✓ s1-e1" not in text and "1 taking writes" not in text and "takes writes" not in text
    assert text.startswith("✗ s1: it takes no writes") and text.count("it takes no writes") == 1
    assert said["next"] == (wait["next"] if waits else "kubectl describe subdomain s1")


@pytest.mark.parametrize(
    "given",
    [
        {"states": ("Serving",)},
        {"alone": True},
        {"node": "n1", "conditions": [condition("Protected", False, "SameNode")]},
    ],
)
def test_without_a_second_copy_on_another_node_it_is_ready_and_not_green(given):
    found = report(subdomain(**given))
    assert marks(render(found)) == ["!", "!"]
    assert "1 of 1 sub-domain ready" in render(found)


def test_a_ready_that_the_masters_do_not_bear_out_is_not_green():
    assert marks(render(report(subdomain(lag=None)))) == ["?", "?"]


@pytest.mark.parametrize(
    "reason", ["EngineBusy", "KeepsExiting", "VolumeLost", "SiteUnheard", "SecretMissing"]
)
def test_trouble_is_never_shown_as_progress(reason):
    (cause,) = report(subdomain(wait=waiting(reason)))["causes"]
    assert cause["severity"] == "warning"


def test_a_dataset_that_could_not_be_loaded_again_is_a_warning():
    message = "version 7 is in s1-e1, but could not be loaded again: it is not UTF-8"
    found = subdomain() | {"datasets": [{"name": "tax", "state": "Loaded", "message": message}]}
    (cause,) = report(found)["causes"]
    assert (cause["subject"], cause["severity"], cause["message"]) == ("s1/tax", "warning", message)


def test_a_member_whose_routers_turn_clients_away_has_failed():
    member = cluster("c2") | {"state": "NoCertificate", "message": "it has none; try: kubectl get secrets"}
    (cause,) = report(subdomain(), clusters=[member])["causes"]
    assert (cause["severity"], cause["command"]) == ("failure", "kubectl get secrets -n prod --context c2")


def test_the_status_of_one_has_only_its_own_causes_and_those_of_all():
    others = (subdomain(f"other{n}", wait=waiting("ChoiceNeeded", deadline=EARLIER)) for n in range(5))
    found = report(*others, subdomain(wait=waiting("CatchingUp", "it is behind")), routers_ready=0)
    text = Screen().text(status_tree(found, ["s1"]))
    assert [each[:10] for each in text.split("\n\n")[:2]] == ["✗ routers:", "▸ s1: it i"]
    assert "ChoiceNeeded" not in text and "other0" not in text
    assert text.endswith(
        "Something is also wrong or under way in 5 other parts; see `underway status -n prod`."
    )
    assert Screen().text(status_tree(found, ["other4"])).split("\n\n")[1].startswith("✗ other4: ")


def test_a_namespace_that_is_being_deleted_comes_first():
    found = report(masters="silent", topology=None, namespace_deleted=EARLIER, routers_ready=0)
    assert (found["causes"][0]["reason"], found["causes"][0]["command"]) == (
        "NamespaceDeleted",
        "underway leave hub --force -n prod",
    )


async def test_wait_succeeds_without_a_second_copy_and_warns():
    def single(name):
        status = {"conditions": [condition("Protected", False, "SameNode", "both are on n1")]}
        spec = {"driver": "valkey", "image": "i", "operatorVersion": "0.1.0"}
        return msgspec.convert({"metadata": {"name": name}, "spec": spec, "status": status}, Subdomain)

    async def subdomains():
        return [single(f"s{n}") for n in range(5)]

    said = []
    await warn_of_single_copies(SimpleNamespace(subdomains=subdomains), said.append)
    assert said[0] == "warning: s0 has no second copy on another node: both are on n1"
    assert said[3:] == ["warning: nor have 2 more, which `underway status` shows"]


def test_a_missing_crd_is_the_only_cause_of_a_topology_that_last_said_all_was_well():
    missing = [{"name": "clusters.underway.dev", "file": "/my chart/clusters.yaml"}]
    (cause,) = report(subdomain(), ready=False, message="all is well", missing_crds=missing)["causes"]
    assert cause["command"].endswith(" -f '/my chart/clusters.yaml'")
