"""What a dataset's operator decides."""

import random
from datetime import datetime

import pytest
from msgspec.structs import replace

from tests.datasets.operator.world import E1, E2, World, by_loader, from_file
from underway.masters.topology.datasets import dataset_wait

V1, V2 = from_file("1"), from_file("2")
NEEDY = from_file("2", min_engine_version="2")
UPGRADED = {"image": "e:2", "images": {E1: "e:2", E2: "e:2"}}


def ready(world):
    return dataset_wait(world.subdomain()) is None


@pytest.mark.parametrize(
    ("world", "state", "words"),
    [
        (UPGRADED, "Loading", "loading version 2 into s1-e1"),
        (UPGRADED | {"serving": False}, "Waiting", "s1-e1 to serve"),
        (UPGRADED | {"writable": False}, "Waiting", "to take writes"),
        (UPGRADED | {"read_problem": "no answer"}, "Waiting", "no answer"),
        (UPGRADED | {"objection": "another Underway"}, "Waiting", "another Underway"),
        (UPGRADED | {"file": None}, "Failed", "no ConfigMap"),
        (UPGRADED | {"images": {E1: "e:2", E2: "e:1"}}, "Waiting", "which s1-e2 does not run yet"),
        (UPGRADED | {"running": frozenset({E1})}, "Waiting", "which s1-e2 does not run yet"),
        (UPGRADED | {"image": "e:1"}, "Refused", "e:1 is earlier"),
        (UPGRADED | {"image": "e:latest"}, "Refused", "gives no version"),
    ],
)
def test_when_a_load_starts(world, state, words):
    world = World(**world).want(NEEDY)
    status = world.settle()
    assert (status.state, bool(world.started), ready(world)) == (state, state == "Loading", False)
    assert words in status.message
    assert status.engine_needed == ("2" if world.started else None)


def test_ready_is_never_of_an_earlier_spec_or_active():
    world = World().load(V1)
    assert ready(world)
    assert not ready(world.want(V1))
    world.settle()
    world.change_active()
    assert not ready(world)
    world.settle()
    assert ready(world)
    assert world.started == []


def test_loaded_data_stays_when_its_file_needs_an_encoding_and_status_gives_the_step():
    world = World().load(V1)
    loaded, world.needs_encoding = world.status.loaded, True
    world.change_active()
    status = world.settle()
    assert (status.state, status.loaded, world.started, ready(world)) == ("Loaded", loaded, [], True)
    assert "could not be loaded again: its file is not UTF-8; set its encoding" in status.message
    status = world.load(from_file("1", encoding="windows-1252")).status
    assert (status.loaded, status.message) == (loaded, "version 1 is in s1-e2")


def test_a_load_that_a_failover_lost_does_not_wait_for_the_engine_that_failed():
    world = World(**UPGRADED).load(NEEDY)
    world.change_active()
    world.mark, world.running = None, frozenset({E2})
    assert world.settle().loaded is None
    assert world.started == [("2", E2)]


def test_a_load_that_meets_a_switchover_is_no_failure():
    world = World().want(V1)
    world.settle()
    world.change_active()
    world.settle()
    world.finish(world.loaders[0])
    assert world.settle().failure is None
    assert world.started == [("1", E1), ("1", E2)]


@pytest.mark.parametrize(("wanted", "started"), [(V2, [("2", E2)]), (V1, []), (from_file("3"), [])])
def test_a_loader_on_a_silent_node_holds_up_all_but_its_own_version(wanted, started):
    world = World().load(V1).want(V2)
    world.settle()
    world.started.clear()
    world.change_active()
    world.want(wanted).settle()
    world.loaders[0].silent_until = "noon"
    assert started or "may write until noon" in world.settle().message
    world.settle()
    assert (world.started, ready(world)) == (started, False)


@pytest.mark.parametrize(
    ("dataset", "file", "state"),
    [
        (V1, "edited", "Loading"),
        (replace(V1, key=("id",)), "as published", "Loading"),
        (replace(V1, timeout_seconds=10, min_engine_version="1"), "as published", "Loaded"),
        (V1, None, "Loaded"),
        (by_loader("1"), None, "Refused"),
    ],
)
def test_a_change_under_the_same_version_is_put_to_a_loader(dataset, file, state):
    world = World().load(V1)
    world.file = file
    assert world.want(dataset).settle().state == state


def test_backoff_doubles_up_to_a_cap_and_a_new_spec_ends_it():
    world, delays, states = World().want(V1), [], []
    for _ in range(10):
        world.settle()
        world.finish(world.loaders[-1], "Failed", "no route")
        failure = world.settle().failure
        assert (
            f"no route (attempt {failure.count}; the next is at {failure.next_attempt})"
            in world.status.message
        )
        delays.append((datetime.fromisoformat(failure.next_attempt) - world.date).seconds)
        states.append(world.status.state)
        world.pass_time(delays[-1] - 1)
        world.settle()
        assert len(world.started) == len(delays)
        world.pass_time(1 if len(delays) < 10 else 0)
    assert delays == [2, 4, 8, 16, 32, 64, 128, 256, 300, 300]
    assert states == ["Waiting"] * 3 + ["Failed"] * 7
    assert world.want(V1).settle().state == "Loading"
    assert len(world.started) == 11


def test_a_bad_file_stalls_at_once_and_stays_in_sight_while_it_is_tried_again():
    world = World().load(V1).want(V2)
    world.settle()
    world.finish(world.loaders[0], "Refused", "line 3, column 2")
    for seconds in (0, 2):
        world.pass_time(seconds)
        assert world.settle().loaded.version == "1"
        wait = dataset_wait(world.subdomain())
        assert (wait.reason, wait.patience_s) == ("DatasetFailed", 0)
        assert wait.message.startswith("pricing-operator: cannot load version 2: line 3, column 2")
    assert (len(world.started), world.events.count("LoadFailed")) == (2, 1)


def test_a_loaders_word_is_not_taken_where_the_engine_can_be_asked():
    world = World().want(V1)
    world.settle()
    world.finish(world.loaders[0], "Succeeded")
    assert "does not have it" in world.settle().message


def test_an_engine_that_cannot_be_asked_is_loaded_again_for_each_active():
    world = World(driver="custom").load(by_loader("1"))
    assert world.mark is None
    world.change_active()
    assert world.settle().state == "Loading"
    assert world.want(by_loader("1", "mine:2")).settle().state != "Loaded"


def test_removal_drops_the_loaders_but_does_not_let_the_engines_fall_below_the_data():
    world = World(**UPGRADED).load(NEEDY).want(None)
    world.image = "e:1"
    assert (world.settle().state, world.loaders) == ("Refused", [])
    world.image = "e:2"
    assert world.settle() is None
    assert world.data == NEEDY


@pytest.mark.parametrize("driver", ["valkey", "custom"])
def test_whatever_happens_ready_is_true_and_is_reached(driver):
    for seed in range(100):
        draw = random.Random(seed)
        make = by_loader if driver == "custom" or seed % 2 else from_file
        versions = make("1"), make("2", min_engine_version="2"), make("3")
        world, copied, claimed = World(driver, **UPGRADED).want(versions[0]), (None, None), False
        for _ in range(120):
            running = [loader for loader in world.loaders if loader.outcome == "Running"]
            match draw.choice("ssssssssffwxvaltc"):
                case "s":
                    world.step()
                case "f" if running:
                    world.finish(draw.choice(running))
                case "w" if running:
                    world.write(draw.choice(running))
                case "x" if running:
                    world.finish(draw.choice(running), "Failed")
                case "v":
                    world.want(draw.choice(versions))
                case "a":
                    world.change_active()
                case "l":
                    world.change_active()
                    world.data, world.mark = copied
                case "t":
                    world.pass_time(60)
                case "c":
                    copied = world.data, world.mark
            claimed = ready(world)
            assert not claimed or world.data == world.wanted, seed
        for _ in range(3):
            world.pass_time(300)
            world.settle()
            for loader in [loader for loader in world.loaders if loader.outcome == "Running"]:
                world.finish(loader)
            world.settle()
        assert (ready(world), world.data) == (True, world.wanted), seed
