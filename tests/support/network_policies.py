"""NetworkPolicies as a network plugin would apply them, since the lab has none that does.

It knows only the fields that the tests use, and fails on any other.
"""


def admits(policies, source, target):
    """Whether the pod `source` may connect to the pod `target`, which is in the policies' namespace."""
    selecting = [each["spec"] for each in policies if _selects(each["spec"]["podSelector"], _labels(target))]
    assert all(each["policyTypes"] == ["Ingress"] for each in selecting)
    rules = [rule for each in selecting for rule in each.get("ingress", ())]
    assert all(rule.keys() <= {"from"} for rule in rules)
    return not selecting or any(
        not rule.get("from") or any(_is_peer(peer, source, target) for peer in rule["from"]) for rule in rules
    )


def _is_peer(peer, source, target):
    assert peer.keys() <= {"podSelector", "namespaceSelector"}
    namespace = source["metadata"]["namespace"]
    if "namespaceSelector" in peer:
        there = _selects(peer["namespaceSelector"], {"kubernetes.io/metadata.name": namespace})
    else:
        there = namespace == target["metadata"]["namespace"]
    return there and _selects(peer.get("podSelector", {}), _labels(source))


def _selects(selector, labels):
    assert selector.keys() <= {"matchLabels"}
    return selector.get("matchLabels", {}).items() <= labels.items()


def _labels(pod):
    return pod["metadata"].get("labels", {})


def pod(namespace, labels):
    return {"metadata": {"namespace": namespace, "labels": labels}}
