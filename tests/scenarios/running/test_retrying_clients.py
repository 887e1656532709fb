"""Clients that send a command again when their connection closes, as redis-py does unasked."""

import contextlib
import secrets
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

from tests.support.site import NEW, subdomain
from tests.support.waiting import until

pytestmark = [pytest.mark.lab, pytest.mark.only_on("valkey")]


@contextlib.contextmanager
def counting_once(site):
    """Four clients raise a counter all through the block. Yields a function that awaits further counts."""
    login, key, done, counts = site.target(), f"count:{secrets.token_hex(4)}", threading.Event(), []

    def count():
        with redis.Redis(login.host, password=login.password) as client:
            while not done.is_set():
                counts.append(client.incr(key))

    def until_counting():
        before = len(counts)
        until(lambda: len(counts) > before + 20 or any(each.done() for each in clients), "increments")

    with ThreadPoolExecutor() as pool:
        clients = [pool.submit(count) for _ in range(4)]
        try:
            until_counting()
            yield until_counting
        finally:
            done.set()
    print(f"\n{len(counts):,} increments acknowledged, {int(site.client().get(key)):,} applied")
    for each in clients:
        each.result()
    assert int(site.client().get(key)) == len(counts) == len(set(counts))


@pytest.mark.parametrize("switchovers", [5, pytest.param(40, marks=pytest.mark.soak)])
def test_a_switchover_applies_nothing_twice(site, switchovers):
    site.deploy(subdomain(image=NEW))
    with counting_once(site) as until_counting:
        for _ in range(switchovers):
            site.switch_over()
            until_counting()
