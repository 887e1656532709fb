"""A plan's steps, and what the operators then did, in one vocabulary."""

import contextlib
import json
import re

from tests.support.waiting import until

_OF_ENGINES = {"Updated": "reload", "Created": "launch", "ChildrenRemoved": "remove"}
_OF_EVENTS = {
    "Alone": ("alone", r"; (\S+) (runs alone|takes no writes)"),
    "Paired": ("pair", r"^(\S+)"),
    "Switched": ("switchover", r"^(\S+)"),
    "FailedOver": ("failover", r"^(\S+)"),
    "Stopped": ("stop", r"^(\S+) was fenced"),
    "Opened": ("open", r"^(\S+)"),
    "NodeMarked": ("cordon", r"clearing (\S+)"),
    "ChartBegun": ("chart", r"the chart (\S+)"),
}


def plan_of(site, content, *flags, check=True):
    return site.underway("plan", "-f", "/dev/stdin", *flags, stdin=json.dumps(content), check=check)


def planned(plan):
    """Without the waits for a person, which leave no Event."""
    steps = json.loads(plan.stdout.replace('"block"', '"alone"'))["steps"]
    return [
        (each["action"], each["subject"]) for each in steps if each["action"] not in ("approve", "resume")
    ]


def happened(events):
    """`events` are of all clusters, which share one clock in the lab."""
    steps, phase, updates = [], None, {}
    for event in sorted(events, key=lambda each: each["eventTime"]):
        reason, message, about = event["reason"], event["message"], event["involvedObject"]
        if reason == "NodeMarked":
            phase = "os" if message.endswith("the OS") else "kubernetes"
        if reason == "NodeAdmitted":
            steps.append((phase, message.split()[1]))
        elif about["kind"] == "Engine" and reason in _OF_ENGINES:
            updates[about["name"]] = len(steps)
            steps.append((_OF_ENGINES[reason], about["name"]))
        elif reason == "StopSucceeded" and (at := updates.pop(about["name"], None)) is not None:
            steps[at] = "restart" if steps[at][0] == "reload" else steps[at][0], about["name"]
        elif reason == "Loaded":
            steps.append(("load", event["reportingComponent"].removesuffix("-operator")))
        elif reason in _OF_EVENTS and (found := re.search(_OF_EVENTS[reason][1], message)):
            steps.append((_OF_EVENTS[reason][0], found[1]))
    return steps


def until_all_happened(plan, events):
    """Events come a moment after their steps."""
    with contextlib.suppress(AssertionError):
        until(lambda: len(happened(events())) >= len(planned(plan)), "the Events", timeout_s=15)
    done, wanted = _pairs_first(happened(events())), _pairs_first(planned(plan))
    assert done == wanted, f"\nplanned:  {wanted}\nhappened: {done}"


def _pairs_first(steps):
    """A standby catches up while a load or a launch goes on, so either may end first."""
    steps = list(steps)
    for at in range(len(steps) - 1):
        if (
            steps[at][0] in ("load", "launch")
            and steps[at + 1][0] == "pair"
            and steps[at][1] != steps[at + 1][1]
        ):
            steps[at], steps[at + 1] = steps[at + 1], steps[at]
    return steps


def watch_events(*sites):
    """A function that returns our Events since this call."""

    def listed():
        found = (
            each for site in sites for each in site.list("events", "app.kubernetes.io/managed-by=underway")
        )
        return {each["metadata"]["uid"]: each for each in found}

    before = listed()
    return lambda: [event for uid, event in listed().items() if uid not in before]
