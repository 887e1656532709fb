"""Reports for the page. The causes, the sentences and the releases in them come from the real code."""

from underway.cli.explaining.causes import causes
from underway.cli.explaining.losses import has_second_copy, if_active_died, takes_writes
from underway.cli.status import blank_report
from underway.cli.ui import for_the_page

NOW, EARLIER, LATER = "2027-01-04T12:00:00Z", "2027-01-04T11:55:00Z", "2027-01-04T13:00:00Z"


def report(*subdomains, changes=(), **fields):
    made = blank_report("billing") | {
        "topology": "underway",
        "context": "east",
        "version": "0.1.0",
        "at": NOW,
        "ready": True,
        "message": "every engine matches the spec and is in sync",
        "masters": "answer",
        "routers_ready": 2,
        "subdomains": list(subdomains),
    }
    made |= fields
    return for_the_page(made | {"causes": causes(made)}, changes[::-1])


def subdomain(name="s1", active=1, standby="InSync", waiting=None, node="n", lag=0, masters="answer"):
    engines = [
        {
            "name": f"{name}-e{number}",
            "role": "active" if number == active else "standby",
            "cluster": "hub",
            "node": f"{node}{number}",
            "image": "valkey/valkey:9.1.0",
            "state": "Serving" if number == active else standby,
            "set_aside": [],
            "age_s": 0.2,
            "lag": None if number == active else lag,
        }
        for number in (1, 2)
    ]
    made = {
        "name": name,
        "driver": "valkey",
        "active": f"{name}-e{active}",
        "partner": f"{name}-e{3 - active}",
        "spare": None,
        "epoch": active,
        "phase": "Serving",
        "durability": "available",
        "barrier": "sealed",
        "ready": not waiting,
        "waiting": waiting and _wait(*waiting),
        "conditions": [
            {"type": each, "status": "True", "reason": "Well"} for each in ("Available", "Protected")
        ],
        "engines": engines,
        "datasets": [],
    }
    return made | {
        "writes": takes_writes(made, masters),
        "protected": has_second_copy(made, masters),
        "if_active_died": if_active_died(made, masters),
    }


def _wait(reason, message):
    return {
        "reason": reason,
        "message": message,
        "since": EARLIER,
        "deadline": LATER,
        "next": "underway retry",
    }


def change(kind="Switchover", why="a person asked for it", epoch=2):
    return {
        "subdomain": "s1",
        "at": EARLIER,
        "epoch": epoch,
        "kind": kind,
        "why": why,
        "old": "s1-e1",
        "new": "s1-e2",
        "old_position": 1200,
        "new_position": 1200,
        "proof": "it was fenced",
        "stages": {"detect_ms": 0, "fence_ms": 9, "promote_ms": 3, "route_ms": 1400},
    }


def ingress(*routes):
    replica = {"name": "ingress-1", "serving": True, "settled": True, "troubles": [], "problem": None}
    return {
        "ready": True,
        "message": "ready",
        "replicas": [replica],
        "routes": routes,
        "routes_problem": None,
    }


def route(name, shares, rejected=None):
    return {
        "namespace": "shop",
        "name": name,
        "host": f"{name}.example.com",
        "path": "",
        "termination": "edge",
        "admitted": not rejected,
        "reason": "Invalid" if rejected else "",
        "message": rejected or "",
        "pending": False,
        "services": [
            {"service": service, "weight": 1, "endpoints": 2, "share": share}
            for service, share in shares.items()
        ],
    }
