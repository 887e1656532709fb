"""The seeded simulation: long histories are safe, and end with the service back and upgraded."""

import os
from collections import Counter

import pytest

from tests.availability.proof.bugs import BUGS
from tests.availability.proof.checker import Violation
from tests.availability.proof.simulation import simulate

QUICK_SEEDS = [int(seed)] if (seed := os.environ.get("PROOF_SEED")) else range(15)
SOAK_SEEDS = range(15, 165)
WITHIN_REACH = [
    "promote without waiting",
    "switch without the position",
    "switch without the fence",
    "open without the stamp",
]
"""The other bugs need a coincidence that only the search is sure to find."""


@pytest.mark.parametrize("seed", QUICK_SEEDS)
def test_a_history_is_safe_and_recovers(seed):
    simulate(seed)


def test_a_seed_replays():
    assert simulate(1) == simulate(1)


@pytest.mark.soak
@pytest.mark.timeout(900)
def test_many_histories_are_safe_and_recover(capsys):
    reasons = Counter(commit.reason for seed in SOAK_SEEDS for commit in simulate(seed))
    with capsys.disabled():
        print(f"\n{len(SOAK_SEEDS)} seeds: {dict(reasons.most_common())}")
    assert {"FailedOver", "Reopening", "Switched", "SwitchoverAborted", "EngineRemoved"} <= set(reasons)
    assert {"SpareRemoved", "SpareKept"} <= set(reasons)


@pytest.mark.parametrize("name", WITHIN_REACH)
def test_the_simulation_catches(name):
    with pytest.raises(Violation):
        for seed in range(SOAK_SEEDS.stop):
            simulate(seed, BUGS[name].wiring)
