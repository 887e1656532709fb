"""Who is waited for, when the engines are to have the accounts."""

import pytest
from msgspec.structs import replace

from tests.masters.topology.situations import E1, E2, rollout
from underway.drivers import Account, Accounts, Credential
from underway.masters.topology.logins import await_logins

PG, LOGIN = "postgres:17.9", Credential("app", "old")


@pytest.mark.parametrize(
    ("current", "new_password", "said"),
    [
        ([E1, E2], None, f"{E1} has yet to take"),
        ([E1], None, f"{E1} has yet to take"),
        # The standby can get them only from the active.
        ([E2], None, None),
        ([E2], Credential("app_alt", "new"), "is of an earlier version"),
        ([], None, None),
    ],
)
def test_an_agent_of_the_last_release_holds_up_only_a_change(current, new_password, said):
    reports = {engine: {"current_agent": True} for engine in current}
    linked = {E2: {"state": replace(rollout([PG, PG]).snapshot.usable(E2), linked=True)}}
    given = rollout([PG, PG], driver="postgres", reports=reports, observations=linked)
    accounts = Accounts(revision="r", users={"app": Account(current=LOGIN, next=new_password)})
    wait = await_logins(given, accounts)
    assert said in wait.message if said else wait is None
