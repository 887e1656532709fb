"""Other people's clients, with their default settings, notice no switchover of Valkey."""

import contextlib
import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest
import redis
import valkey

from tests.support.site import NEW, subdomain
from tests.support.waiting import until
from underway.lab import program

pytestmark = [pytest.mark.lab, pytest.mark.only_on("valkey")]


def url_of(site):
    login = site.target()
    return f"redis://:{login.password}@{login.host}"


@contextlib.contextmanager
def counting_once(site):
    """Four clients raise a counter all through the block. Yields a function that awaits further counts."""
    login, key, done, counts = site.target(), f"count:{secrets.token_hex(4)}", threading.Event(), []
    # The first sends a command again when its connection closes, and the others raise an error.
    makers = [
        lambda: redis.Redis(login.host, password=login.password),
        partial(redis.from_url, url_of(site)),
        lambda: valkey.Valkey(login.host, password=login.password),
    ]

    def count(make, in_transaction=False):
        with make() as client:
            while not done.wait(0.001):
                counts.append(
                    client.pipeline().incr(key).execute()[0] if in_transaction else client.incr(key)
                )

    def until_counting():
        before = len(counts)
        until(lambda: len(counts) > before + 20 or any(each.done() for each in clients), "increments")

    with ThreadPoolExecutor() as pool:
        clients = [*(pool.submit(count, each) for each in makers), pool.submit(count, makers[-1], True)]
        try:
            until_counting()
            yield until_counting
        finally:
            done.set()
    print(f"\n{len(counts):,} increments acknowledged, {int(site.client().get(key)):,} applied")
    for each in clients:
        each.result()
    assert int(site.client().get(key)) == len(counts) == len(set(counts))


def test_a_switchover_closes_nothing_and_applies_nothing_twice(site):
    site.deploy(subdomain(image=NEW))
    with counting_once(site) as until_counting:
        for _ in range(5):
            site.switch_over()
            until_counting()


@pytest.fixture(scope="session")
def clients(tmp_path_factory):
    """There is no way out of the lab's network, so they are fetched before that is entered."""
    if not shutil.which("npm"):
        pytest.skip("it needs Node.js")
    folder = shutil.copytree(
        Path(__file__).with_name("stock_clients"), tmp_path_factory.mktemp("x") / "clients"
    )
    pip = sys.executable, "-m", "pip", "install", "--quiet", "--target=.", "--requirement=requirements.txt"
    for command in pip, ("npm", "install", "--silent", "--no-audit", "--no-fund"):
        subprocess.run(command, cwd=folder, check=True)
    return folder


@pytest.mark.soak
def test_nor_do_fifty_under_celery_rq_ioredis_and_the_benchmark(clients, site, tmp_path):
    site.deploy(subdomain(image=NEW))
    login, store, python = site.target(), site.client(), sys.executable
    with contextlib.ExitStack() as stack:

        def start(*command, log=None):
            output = stack.enter_context((tmp_path / log).open("w")) if log else subprocess.PIPE
            environment = os.environ | {
                "URL": url_of(site),
                "RQ_REDIS_URL": url_of(site),
                "C_FORCE_ROOT": "1",
            }
            pipes = {"stdin": subprocess.PIPE, "stdout": output, "stderr": subprocess.STDOUT}
            process = stack.enter_context(
                subprocess.Popen(command, cwd=clients, env=environment, text=True, **pipes)
            )
            stack.callback(process.terminate)
            return process

        workers = {
            "celery": start(python, "-m", "celery", "-A", "jobs", "worker", log="celery"),
            "rq": start(python, "-m", "rq.cli", "worker", log="rq"),
            "benchmark": start(
                *(
                    program("valkey-server").with_name("valkey-benchmark"),
                    "-h",
                    login.host,
                    "-a",
                    login.password,
                ),
                *("-q", "-l", "--rps", "1000", "-n", "1000", "-t", "set,incr,lpush,lpop"),
                log="benchmark",
            ),
        }
        senders = start(python, "jobs.py"), start("node", "counting.js")
        assert [each.stdout.readline() for each in senders] == ["ready\n"] * 2
        with counting_once(site) as until_counting:
            for _ in range(50):
                done = store.llen("celery:done")
                until(lambda done=done: store.llen("celery:done") > done, "a job")
                site.switch_over()
                until_counting()
        jobs, ioredis = (each.communicate(timeout=60)[0] for each in senders)
        print(f"{jobs.strip()} jobs for each of Celery and RQ; ioredis: {ioredis}")
        until(lambda: store.llen("rq:done") >= int(jobs), "RQ's last jobs")
        for queue in "celery", "rq":
            assert sorted(map(int, store.lrange(f"{queue}:done", 0, -1))) == list(range(int(jobs)))
        sent = json.loads(ioredis)["sent"]
        assert json.loads(ioredis) == {"sent": sent, "heard": sent, "popped": sent, "errors": []}
        for name, worker in workers.items():
            lines = (tmp_path / name).read_text().splitlines()
            assert [each for each in lines if re.search(r"Error|ERROR|\berror|[Ll]ost", each)] == []
            assert worker.poll() is None
    store.erase()
