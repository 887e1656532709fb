"""One lab for all tests. One that is up already is used, and left up."""

import os
from pathlib import Path

import pytest

import underway
from tests.support import postgres_adapter
from tests.support.site import ADAPTERS
from underway.lab import lab_remains, program, running_lab, start_lab, stop_lab

OWN_LAB = (
    "tests/scenarios/clusters/",
    "tests/cli/demos/",
    "tests/lab/test_upgradable.py",
    "tests/scenarios/own_upgrade/",
    "tests/releases/operator/test_in_the_lab.py",
    "tests/releases/operator/test_planned.py",
)


@pytest.fixture(scope="session")
def shared_lab():
    if os.geteuid() != 0:
        pytest.skip("the lab needs root")
    # There is no way out of the lab's network, so whatever the tests need is fetched first.
    program("helm", "3.19.0")
    program("promtool")
    if lab := running_lab():
        lab.load_operator_image(Path(underway.__file__).parent, underway.__version__)
        yield lab
        return
    try:
        yield start_lab()
    finally:
        stop_lab()
    assert lab_remains() == []


@pytest.fixture
def lab(shared_lab):
    """The lab, with the test inside its network."""
    with shared_lab.entered():
        yield shared_lab


def pytest_addoption(parser):
    parser.addoption("--driver", choices=list(ADAPTERS), default="valkey", help="what the scenarios run on")
    parser.addoption(
        "--postgres", choices=list(postgres_adapter.MAJORS), default="17", help="in which version"
    )
    parser.addoption(
        "--layout", choices=["compact", "isolated"], default="compact", help="and in which layout"
    )


def pytest_configure(config):
    old, new = postgres_adapter.MAJORS[config.getoption("postgres")]
    postgres_adapter.IMAGES.update(old=f"postgres:{old}", new=f"postgres:{new}")
    config.addinivalue_line("markers", "only_on(driver): a scenario that other drivers leave out")


def pytest_collection_modifyitems(config, items):
    chosen = config.getoption("driver")

    def driver(item):
        return getattr(item.module, "DRIVER", chosen)

    def applies(item):
        return all(mark.args == (driver(item),) for mark in item.iter_markers("only_on"))

    def place(item):
        """First those with a lab of their own, which cannot start beside the shared one.

        Modules with a driver of their own come last, since each change of driver costs a new site.
        """
        return not item.nodeid.startswith(OWN_LAB), driver(item) != chosen, driver(item)

    config.hook.pytest_deselected(items=[item for item in items if not applies(item)])
    items[:] = sorted(filter(applies, items), key=place)
    for item in items:
        fetches = item.get_closest_marker("lab") or item.get_closest_marker("programs")
        if fetches and not item.get_closest_marker("timeout"):
            # The first one also pays for downloads, and for the lab's start.
            item.add_marker(pytest.mark.timeout(900))
