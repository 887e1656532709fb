"""The two steps of a rotation of the tokens."""

import pytest

from underway.api import names
from underway.cli.tokens import with_new_tokens, without_old_tokens
from underway.core.web import split_tokens

OLD = {purpose: f"old {purpose}" for purpose in names.TOKEN_PURPOSES} | {"note": "a | b"}


@pytest.mark.parametrize("purpose", names.TOKEN_PURPOSES)
def test_each_step_has_a_token_in_common_with_the_one_before(purpose):
    both = with_new_tokens(OLD)
    old, new = split_tokens(both[purpose])
    assert (old, without_old_tokens(both)[purpose]) == (OLD[purpose], new)
    assert len(new) == 48


def test_a_second_run_adds_no_third_token_and_other_entries_stay():
    both = with_new_tokens(OLD)
    assert with_new_tokens(both) == both
    assert without_old_tokens(both)["note"] == OLD["note"]
