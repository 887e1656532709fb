"""What `why` says, and of what."""

import pytest

from tests.cli.explaining.reports import cluster, condition, release, report, subdomain, waiting
from tests.ingress.test_status_text import route
from underway.cli.explaining.answer import answer
from underway.cli.explaining.answer_view import answer_trees
from underway.cli.explaining.subjects import find_subject
from underway.cli.screen import Screen
from underway.core import Refused

FAILED = {"name": "tax", "observedGeneration": 0, "state": "Failed", "message": "no such image"}


def why(found, name):
    said = answer(found, find_subject(found, name)) | {"events": []}
    return said, Screen().text(answer_trees(said, found))


def inventory():
    routes = [route("web", 1), route("bad", admitted=False, reason="HostTaken", message="by n/web")]
    silent = waiting("AgentSilent", "the agent of c2 is not connected")
    return report(
        subdomain("s1", ("Serving", "Unknown"), clusters=("hub", "c2"), wait=silent),
        subdomain("s2", datasets=[FAILED]),
        subdomain("s3", datasets=[FAILED], wait=waiting("AwaitingApproval", command="underway approve s3")),
        subdomain("web"),
        clusters=[cluster("c2", silent=True)],
        releases=[release(waiting("OutsideWindow", "it opens at 22:00"), "Succeeded", "Pending")],
        context="east",
        ingress={"ready": True, "message": "ready", "replicas": [], "routes": routes},
    )


@pytest.mark.parametrize(
    ("name", "kind", "command"),
    [
        ("s1", "subdomain", "kubectl get pods -l underway.dev/component=agent"),
        ("s1-e2", "engine", "kubectl get pods -l underway.dev/component=agent"),
        ("c2", "cluster", "kubectl get pods -l underway.dev/component=agent"),
        ("s2", "subdomain", "underway retry s2/tax"),
        ("dataset/s3/tax", "dataset", "underway retry s3/tax"),
        ("r", "release", "underway release wait r"),
        ("route/bad", "route", "kubectl edit route bad -n n"),
        ("topology", "topology", "kubectl get pods -l underway.dev/component=agent"),
        ("web", "subdomain", None),
        ("n/web", "route", None),
        ("hub", "cluster", None),
        ("masters", "masters", None),
        ("n1", "node", "underway why release/r"),
    ],
)
def test_the_next_command(name, kind, command):
    said, text = why(inventory(), name)
    assert (said["kind"], said["next"]) == (kind, command)
    assert (f"next: {command}" if command else "It is not waiting for anything.") in text


def test_a_wait_is_traced_to_its_root_and_the_command_is_for_that_cluster():
    assert why(inventory(), "s1")[1].split("\n")[:4] == [
        "! s1: the agent of c2 is not connected (for 3m 20s; due in 5m)",
        "  because cluster/c2: its agent is not connected (for 3m 20s)",
        "  next: kubectl get pods -l underway.dev/component=agent -n prod --context c2",
        "  manual: docs/runbooks.md#agentsilent",
    ]


def test_an_approval_is_not_hidden_by_a_failure():
    assert "next: underway approve s3 -n prod --context east" in why(inventory(), "s3")[1]


@pytest.mark.parametrize(
    ("given", "command"),
    [
        ({"wait": waiting("CatchingUp")}, "underway wait"),
        ({"wait": waiting("EngineDown"), "states": ("Serving", "Down")}, "kubectl describe pod s1-e2-0"),
        ({"conditions": [condition("Healthy", False)]}, "kubectl describe subdomain s1"),
    ],
)
@pytest.mark.parametrize("name", ["s1", "topology"])
def test_it_never_sends_a_person_round_in_a_circle(given, command, name):
    alike = [subdomain(f"s{n}", **given) for n in range(1, 9)]
    assert why(report(*alike), name)[0]["next"] == (command if name == "s1" else "underway why s1")


def test_silent_masters_put_every_answer_in_doubt():
    said, _ = why(report(subdomain(masters="silent"), masters="silent"), "s1-e1")
    assert [each["reason"] for each in said["causes"]] == ["MastersSilent"]


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("S1", r"did you mean s1\?"),
        ("s2/txa", r"did you mean s2/tax\?"),
        ("clustr/c2", r"did you mean cluster/c2\?"),
        ("tax", "give one of: dataset/s2/tax, dataset/s3/tax"),
        ("zzzzzz", "in namespace prod; there is: s1, s1-e1"),
        ("", "there is: s1"),
        ("binding/cache", "a Binding is binding/NAMESPACE/NAME"),
    ],
)
def test_a_name_that_does_not_fit(name, said):
    with pytest.raises(Refused, match=said):
        find_subject(inventory(), name)


@pytest.mark.parametrize(
    ("command", "flags"),
    [
        ("underway queue", "-n prod --context east"),
        ("kubectl describe node n1", "--context east"),
        ("kubectl get plans -A", "--context east"),
        ("helm history shop", "--kube-context east"),
    ],
)
def test_a_command_can_be_pasted(command, flags):
    found = report(releases=[release(waiting("Upgrading", command=command))], context="east")
    assert f"next: {command} {flags}\n" in why(found, "r")[1]
