"""`render`, with its real process."""

import asyncio
import os
import signal
import types
from pathlib import Path

import msgspec
import pytest

from tests.ingress.templates.support import (
    CANARY,
    CANARY_WEIGHTS,
    ENDPOINTS,
    IDENTITY,
    SINGLE,
    backends,
    define,
    route,
    routing,
    sample,
    weights,
)
from tests.support.waiting import eventually
from underway.ingress.routes import Routing
from underway.ingress.templates import Setting, Template, TemplateError, own_template, render
from underway.ingress.templates.impl import sandbox

ENDLESS = Template("t", define("\n{{ range 9000000000000 }}{{ end }}"))


async def failure_of(template, **limits):
    def tighter(*size):
        return msgspec.structs.replace(sandbox.limits_for(*size), **limits)

    with pytest.raises(TemplateError) as caught:
        await sandbox.run(template, Routing(), Setting(), tighter)
    assert children() == []
    return str(caught.value)


def children():
    tasks = Path("/proc/self/task").glob("*/children")
    found = [Path("/proc", pid) for each in tasks for pid in read(each).decode().split()]
    return [each for each in found if b"boot.py" in read(each / "cmdline")]


def read(file):
    try:
        return file.read_bytes()
    except OSError:
        return b""


async def test_it_gives_every_file_and_env_sees_the_settings_alone(monkeypatch):
    monkeypatch.setenv("SERVER_TIMEOUT", "1h")
    template = Template("t", sample("routes_first").text + define('{{ env "A" }}{{ env "PATH" }}'))
    annotated = route("noted", annotations=types.MappingProxyType({"a": "b"}))
    files = await render(template, routing(*SINGLE, CANARY, annotated), Setting(env={"A": "é"}))
    config = files.pop("conf/haproxy.config")
    assert "timeout server 20s" in config
    assert weights(backends(config)["be_http:shop:canary"]) == CANARY_WEIGHTS
    assert len(files.pop("conf/os_http_be.map").splitlines()) == 6
    assert files == {
        "out": "é",
        "router/certs/shop:edge.pem": IDENTITY.key + IDENTITY.certificate,
        "router/cacerts/shop:pay.pem": IDENTITY.authority,
    }


async def test_the_process_is_confined_and_ends_with_its_caller():
    task = asyncio.create_task(render(ENDLESS, routing(*SINGLE), Setting(env={"STATS_PASSWORD": "sesame"})))
    try:
        (child,) = await eventually(children, "the process")
        await eventually(lambda: read(child / "oom_score_adj") == b"1000\n", "its limits")
        assert read(child / "environ") == b""
        assert b"sesame" not in read(child / "cmdline")
        assert os.getpriority(os.PRIO_PROCESS, int(child.name)) == min(19, os.nice(0) + 10)
        assert b"cryptography" not in read(child / "maps")
    finally:
        task.cancel()
        await asyncio.wait([task])
    assert task.cancelled()
    assert not child.exists()


async def test_a_process_that_dies_is_an_error():
    task = asyncio.create_task(failure_of(ENDLESS))
    (child,) = await eventually(children, "the process")
    os.kill(int(child.name), signal.SIGKILL)
    assert await task == "t: the process that rendered it was ended by signal 9"


async def test_processor_time_is_limited():
    error = await failure_of(ENDLESS, cpu_s=0.2)
    assert error.startswith("t:2:")
    assert error.endswith("it needs more than 0.2 s of processor time")


async def test_time_on_the_clock_is_limited():
    assert await failure_of(ENDLESS, wall_s=0.01) == "t: it was not rendered within 0.01 s"


async def test_memory_is_limited():
    doubling = define('{{ $x := "x" }}{{ range 40 }}{{ $x = print $x $x }}{{ end }}')
    assert (
        await failure_of(Template("t", doubling), memory_bytes=2**26)
        == "t: it needs more than 64 MiB of memory"
    )


async def test_output_is_limited():
    flood = define(f"{{{{ range 9000000 }}}}{'x' * 500}{{{{ end }}}}")
    assert (await failure_of(Template("t", flood), output_bytes=2**20)).endswith("it writes more than 1 MiB")


@pytest.mark.soak
async def test_our_own_template_renders_20000_routes_within_the_limits():
    many = [route(f"r{number}", {"web": 90, "next": 10}) for number in range(20_000)]
    files = await render(own_template(), Routing({each.key: each for each in many}, ENDPOINTS), Setting())
    assert sum(text.count("10.0.2.1:8080") for text in files.values()) >= len(many)
