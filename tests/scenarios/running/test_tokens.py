"""The tokens: that they never travel in the clear, their rotation, and their read-only form."""

import asyncio
import contextlib
import json
import re
import select
import signal
import socket
import sys
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from tests.scenarios.running.test_explaining import as_account
from tests.support.credentials import edit, entries
from tests.support.site import NEW, subdomain
from tests.support.waiting import until
from underway.cli.tokens import rotate_tokens
from underway.core import alongside
from underway.core.pki import Authority
from underway.core.web import TOKEN_HEADER, split_tokens

pytestmark = pytest.mark.lab

EVERY_PROTOCOL = socket.htons(3)


@contextlib.contextmanager
def capturing(site, *components):
    """Yields the packets that those pods of this site send and get during the block."""
    packets, done = [], threading.Event()

    def read(taps):
        while (ready := select.select(taps, [], [], 0.1)[0]) or not done.is_set():
            packets.extend(tap.recv(1 << 17) for tap in ready)

    with contextlib.ExitStack() as stack:
        taps = []
        for pod in site.list("pods", f"underway.dev/component in ({','.join(components)})"):
            if "deletionTimestamp" not in pod["metadata"]:
                with site.lab.entered_pod(site.namespace, pod["metadata"]["name"]):
                    taps.append(
                        stack.enter_context(socket.socket(socket.AF_PACKET, socket.SOCK_RAW, EVERY_PROTOCOL))
                    )
        stack.enter_context(ThreadPoolExecutor()).submit(read, taps)
        stack.callback(done.set)
        yield packets


def code_for(site, token, path="/v1/live", method="GET"):
    """What the leading masters answer to someone who has the token, and is inside the cluster."""
    ip = site.get("pod", site.leader("masters"))["status"]["podIP"]
    request = urllib.request.Request(f"http://{ip}:8080{path}", headers={TOKEN_HEADER: token}, method=method)
    try:
        with urllib.request.urlopen(request, timeout=15) as answer:
            return answer.status
    except urllib.error.HTTPError as refusal:
        return refusal.code


def has_an_agent(router):
    with urllib.request.urlopen(f"http://{router['status']['podIP']}:8080/metrics", timeout=15) as answer:
        return re.search(rb"^underway_router_agents [1-9]", answer.read(), re.MULTILINE)


def replace_the_leading_agent(site):
    """Its successor dials the masters and the routers, and the roles dial it."""
    site.kubectl("delete", "pod", site.leader("agent"))
    site.until_well()


def test_no_token_travels_in_the_clear(site):
    site.deploy(subdomain(image=NEW))

    async def ask_both_replicas(underway):
        for _ in range(10):
            await underway.ask_masters("/v1/live", object)

    with capturing(site, "masters", "router", "role") as packets:
        replace_the_leading_agent(site)
        site._call(ask_both_replicas)
    seen = b"".join(packets)
    # The server names show that the capture has the handshakes with the masters and with the routers.
    assert all(each in seen for each in (b"GET /readyz", b"masters.underway", b"pods.hub.underway"))
    assert TOKEN_HEADER.lower().encode() not in seen.lower()
    assert not [
        purpose for purpose, token in entries(site, "underway-tokens").items() if token.encode() in seen
    ]


@pytest.mark.soak
def test_without_internal_tls_a_mesh_sees_plain_calls(site):
    site.deploy(subdomain(image=NEW), values={"internalTls": False})
    site.kubectl("rollout", "status", "deployment")
    with capturing(site, "masters", "router") as packets:
        replace_the_leading_agent(site)
    site.deploy(subdomain(image=NEW))
    site.kubectl("rollout", "status", "deployment")
    seen, tokens = b"".join(packets), entries(site, "underway-tokens")
    assert all(tokens[purpose].encode() in seen for purpose in ("link", "router", "api"))


def test_an_onlooker_sees_live_figures_and_can_do_nothing_else(site, tmp_path):
    site.deploy(subdomain(image=NEW))
    onlooker, account = as_account(site, "watcher", tmp_path), f"{site.namespace}:watcher"
    site.kubectl(
        "create", "rolebinding", "watcher", "--role=underway-onlooker", f"--serviceaccount={account}"
    )
    commands = ["status", "-o", "json"], ["why", "s1"], ["history"], ["wait"], ["queue"]
    with ThreadPoolExecutor() as pool:
        allowed = list(pool.map(lambda argv: onlooker(*argv), commands))
    assert [(each.returncode, each.stderr) for each in allowed] == [(0, "")] * len(commands)
    report = json.loads(allowed[0].stdout)
    assert (report["masters"], report["unread"]) == ("answer", [])
    assert all(engine["lag"] is not None for engine in report["subdomains"][0]["engines"])
    assert re.search("may not get secrets", onlooker("switchover", "s1").stderr)

    rights = site.kubectl(
        "auth", "can-i", "--list", f"--as=system:serviceaccount:{account}"
    ).stdout.splitlines()
    assert not [
        each for each in rights if re.search("create|patch|update|delete", each) and "selfsubject" not in each
    ]
    assert [each.split()[2:] for each in rights if each.startswith("secrets")] == [
        ["[underway-onlooker]", "[get]"]
    ]
    token = entries(site, "underway-onlooker")["api"]
    assert code_for(site, token, "/v1/queue") == 200
    assert (
        code_for(site, token, "/v1/outlook")
        == code_for(site, token, "/v1/subdomains/s1/switchover", "POST")
        == 401
    )


@pytest.mark.soak
def test_our_processes_come_to_trust_a_new_authority_with_no_restart(site):
    site.deploy(subdomain(image=NEW))
    old, new = entries(site, "underway-authority")["ca.crt"], Authority.new(datetime.now(UTC))
    with site.losing_nothing():
        edit(site, {"ca.key": new.key, "ca.crt": new.certificate}, "underway-authority")
        until(lambda: entries(site, "underway-identity")["ca.crt"] == new.certificate, "a new identity")
        assert entries(site, "underway-identity")["previous-ca.crt"] == old
        # This spares the wait for the kubelets' own refresh.
        site.kubectl(
            "annotate", "pods", "-l", "underway.dev/component in (router,role)", "--overwrite", "test=1"
        )
        replace_the_leading_agent(site)
        routers = site.list("pods", "underway.dev/component=router")
        until(lambda: all(has_an_agent(each) for each in routers), "the agent to reach the routers")
        site.switch_over()


@pytest.mark.soak
def test_an_onlooker_has_the_live_page(site, tmp_path):
    site.deploy(subdomain(image=NEW))
    as_account(site, "viewer", tmp_path)
    account = f"--serviceaccount={site.namespace}:viewer"
    site.kubectl("create", "rolebinding", "viewer", "--role=underway-onlooker", account)
    program = "env", f"KUBECONFIG={tmp_path / 'viewer'}", sys.executable, "-m", "underway.cli"
    with site.start(*program, "ui", "-n", site.namespace, "--port", "0", "-o", "json") as command:
        try:
            url = re.search(r'http://[^"]+', next(line for line in command.stdout if "http://" in line))[0]
            with urllib.request.urlopen(f"{url}state", timeout=30) as answer:
                state = answer.read().decode()
        finally:
            command.send_signal(signal.SIGINT)
    assert re.search(r'"masters": ?"answer"', state)


@pytest.mark.soak
def test_a_rotation_that_is_cut_short_resumes_and_no_call_fails(site):
    site.deploy(subdomain(image=NEW))
    old, old_onlooker = entries(site, "underway-tokens"), entries(site, "underway-onlooker")["api"]
    said, calls = [], []

    def amid_calls(work):
        async def both(underway):
            async def call():
                while True:
                    calls.append(await underway.ask_masters("/v1/live", object))

            async with alongside(call()) as (calling,):
                await work(underway)
                assert not calling.done(), calling.exception()

        site._call(both)

    async def cut_short(underway):
        async with alongside(rotate_tokens(underway, said.append, 120)) as (rotating,):
            while not any(each.startswith("waiting") for each in said) and not rotating.done():
                await asyncio.sleep(0.01)

    with site.losing_nothing():
        amid_calls(cut_short)
        both = entries(site, "underway-tokens")
        assert {purpose: split_tokens(each)[:-1] for purpose, each in both.items()} == {
            purpose: [each] for purpose, each in old.items()
        }
        # The new pod has both tokens, and its peers may still have only the old ones.
        replace_the_leading_agent(site)
        site.switch_over()
        amid_calls(lambda underway: rotate_tokens(underway, said.append, 120))
        new = entries(site, "underway-tokens")
        assert new == {purpose: split_tokens(each)[-1] for purpose, each in both.items()}
        replace_the_leading_agent(site)
        site.switch_over()
    print(f"{len(calls)} calls", *said, sep="\n")
    assert calls and "underway-" in said[1]
    tried = old["api"], old_onlooker, new["api"], entries(site, "underway-onlooker")["api"]
    assert [code_for(site, each) for each in tried] == [401, 401, 200, 200]
    ours = "underway.dev/component in (masters,agent,role)"
    assert ": 401," not in site.kubectl("logs", "-l", ours, "--tail=-1", "--max-log-requests=40").stdout
