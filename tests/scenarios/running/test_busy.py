"""An engine that is only busy, or an agent that is, causes no failover."""

import os
import signal
import time

import pytest

from tests.support.hardships import SPIN
from tests.support.site import NEW, subdomain
from tests.support.waiting import until
from tests.support.witness import Witness

pytestmark = pytest.mark.lab

_HARM = {"FailingOver", "Alone", "Stopped"}


@pytest.mark.only_on("valkey")
@pytest.mark.parametrize(
    "seconds", [3.5, *(pytest.param(each, marks=pytest.mark.soak) for each in (1.3, 4.9))]
)
def test_a_slow_command_gets_its_answer_and_nobody_is_disconnected(site, seconds):
    site.deploy(subdomain(image=NEW))
    caller, bystander, reader, story = site.client(), site.client(), site.reader(), site.story()
    sessions, pair = (bystander.session(), reader.session()), site.pair()
    caller.delete("slow")
    assert caller.eval(f"{SPIN}; return redis.call('INCR', KEYS[1])", 1, "slow", seconds) == 1
    until(caller.takes_writes, "writes")
    site.until_well()
    assert ((bystander.session(), reader.session()), site.pair()) == (sessions, pair)
    assert not _HARM & {reason for _, reason in story()}


@pytest.mark.soak
def test_the_patience_is_a_setting(site):
    site.deploy(subdomain(image=NEW, unresponsiveSeconds=60))
    (active, _), story, client = site.pair(), site.story(), site.client()
    session = client.session()
    with site.faulty("freeze", active):
        due = time.monotonic() + 8
        until(lambda: site.until_waiting("EngineBusy") and time.monotonic() > due, "the default to pass")
        assert site.condition("subdomain", "s1", "Available")["status"] == "False"
    site.until_well()
    assert client.session() == session
    assert not _HARM & {reason for _, reason in story()}


@pytest.mark.soak
def test_an_agent_that_is_starved_does_not_blame_the_engine(site):
    site.deploy(subdomain(image=NEW, unresponsiveSeconds=1))
    story, agent = site.story(), site.process_of(site.leader("agent"))
    with Witness(site) as witness:
        for _ in range(10):
            due = time.monotonic() + 2.5
            os.kill(agent, signal.SIGSTOP)
            try:
                until(lambda due=due: witness.since(due, "router", confirmed=True), "writes throughout")
            finally:
                os.kill(agent, signal.SIGCONT)
            site.until_well()
    assert not _HARM & {reason for _, reason in story()}
