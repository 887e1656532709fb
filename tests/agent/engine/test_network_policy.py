"""Which stored policy counts as the wanted one, and what is kept of a list that is refused."""

import msgspec
import pytest

from underway.agent.engine.impl.network_policy import already_admitted, in_force, policy
from underway.api import Engine, Unparsed

ENGINE = msgspec.convert(
    {"metadata": {"name": "s1-e1"}, "spec": {"subdomain": "s1", "driver": "valkey", "image": "valkey:9"}},
    Engine,
)
EXPORTER = {"podSelector": {"matchLabels": {"app": "exporter"}}}
EVERYONE = {"namespaceSelector": {}}


def stored(*peers, **spec):
    manifest = policy(ENGINE, peers)
    return msgspec.convert(manifest | {"spec": manifest["spec"] | spec}, Unparsed)


@pytest.mark.parametrize(
    ("present", "asked", "same"),
    [
        (stored(), [], True),
        (stored(EXPORTER), [EXPORTER], True),
        (stored(EVERYONE), [{"namespaceSelector": {"matchLabels": {}}, "podSelector": None}], True),
        (
            stored({"ipBlock": {"cidr": "10.0.0.0/8"}}),
            [{"ipBlock": {"cidr": "10.0.0.0/8", "except": []}}],
            True,
        ),
        (stored(EXPORTER), [EXPORTER | EVERYONE], False),
        (stored(EXPORTER), [], False),
        (stored(ingress=[{}]), [], False),
        (stored(egress=[{}]), [], False),
    ],
)
def test_a_policy_is_written_only_if_it_differs(present, asked, same):
    assert in_force(present, policy(ENGINE, asked)) == same


@pytest.mark.parametrize(
    ("present", "kept"),
    [(None, []), (stored(), []), (stored(EVERYONE, EXPORTER), [EXPORTER]), (stored(ingress=[{}]), [])],
)
def test_a_refused_list_keeps_only_what_was_in_force_and_is_still_asked_for(present, kept):
    assert already_admitted(present, [EXPORTER, {"podSelecter": {}}]) == kept
