"""What the agent reads from a loader's Job and pod, and which file it takes."""

import msgspec
import pytest

from underway.api import Process
from underway.api.dataset_status import Inputs
from underway.clusters.link.datasets import Ticket
from underway.core import Refused
from underway.core.kube import Job, Pod
from underway.datasets.operator import choose_file
from underway.datasets.operator.impl.job import DEADLINE_ANNOTATION, TICKET_ANNOTATION
from underway.datasets.operator.impl.outcomes import loader_reports

EARLIER, NOW, LATER = "2030-01-01T01:00:00Z", "2030-01-01T02:00:00Z", "2030-01-01T03:00:00Z"
TICKET = msgspec.json.encode(Ticket(Process(engine="s1-e1"), Inputs(settings="a"), 0)).decode()


def job(condition=None, reason=""):
    metadata = {"name": "j", "uid": "u", "annotations": {TICKET_ANNOTATION: TICKET}}
    conditions = [{"type": condition, "status": "True", "reason": reason}] if condition else []
    return msgspec.convert({"metadata": metadata, "status": {"conditions": conditions}}, Job)


def pod(due=None, deadline=LATER, **state):
    metadata = {
        "name": "p",
        "deletionTimestamp": due,
        "labels": {"batch.kubernetes.io/controller-uid": "u"},
        "annotations": {TICKET_ANNOTATION: TICKET, DEADLINE_ANNOTATION: deadline},
    }
    containers = [{"name": "injected", "state": {"running": {}}}, {"name": "loader", "state": state}]
    return msgspec.convert({"metadata": metadata, "status": {"containerStatuses": containers}}, Pod)


@pytest.mark.parametrize(
    ("of", "pods", "outcome", "words", "may_write"),
    [
        (job(), [], "Running", "no pod yet", True),
        (job(), [pod(terminated={"exitCode": 0})], "Succeeded", "", False),
        (job("Complete"), [], "Succeeded", "", False),
        (
            job(),
            [pod(terminated={"exitCode": 65, "message": "line 3,\ncolumn 2"})],
            "Refused",
            "3, col",
            False,
        ),
        (job(), [pod(terminated={"exitCode": 137, "reason": "OOMKilled"})], "Failed", "OOMKilled", False),
        (
            job(),
            [pod(waiting={"reason": "ErrImagePull", "message": "not found"})],
            "Refused",
            "not found",
            True,
        ),
        (job(), [pod(due=LATER)], "Failed", "evicted", True),
        # A user's loader may well exit with 0 when it is told to stop half-way.
        (job(), [pod(due=LATER, terminated={"exitCode": 0})], "Failed", "evicted", False),
        (job("FailureTarget", "DeadlineExceeded"), [pod(due=LATER)], "Failed", "out of time", True),
        (job("Failed"), [], "Failed", "has gone", False),
    ],
)
def test_outcomes(of, pods, outcome, words, may_write):
    (report,) = loader_reports([of], pods, NOW)
    assert (report.outcome, report.may_write) == (outcome, may_write)
    assert words in report.detail


def test_a_dropped_jobs_pod_counts_until_it_has_ended_or_must_have():
    pods = (
        pod(due=LATER),
        pod(due=EARLIER),
        pod(due=EARLIER, deadline=EARLIER),
        pod(terminated={"exitCode": 1}),
    )
    assert [(each.dropped, each.silent_until) for each in loader_reports([], pods, NOW)] == [
        (True, None),
        (True, LATER),
    ]


def test_the_file_is_the_named_one_or_the_only_candidate():
    assert choose_file(["rates"], None, "x") == "rates"
    assert choose_file(["README", "a.CSV"], None, "x") == "a.CSV"
    assert choose_file(["a.csv", "b.csv"], "b.csv", "x") == "b.csv"
    for present, named, words in [
        (["a.csv", "b.json"], None, "x has a.csv, b.json; say which"),
        (["a.csv"], "b.csv", "x has no b.csv; it has a.csv"),
        ([], None, "x holds no file"),
    ]:
        with pytest.raises(Refused, match=words):
            choose_file(present, named, "x")
