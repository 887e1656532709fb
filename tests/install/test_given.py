"""Starter values, and what an install makes of the values that it is given."""

import json
from typing import get_args

import pytest

from underway.api import DriverName
from underway.cli.init import init
from underway.cli.options import Options
from underway.core import Refused
from underway.install import (
    dropped_settings,
    image_values,
    next_values,
    read_given,
    subdomain_entries,
    weakened_settings,
)

DIGEST = "sha256:" + "0" * 64
EARLIER = {"image": {"repository": "mine", "tag": "7"}, "routes": {"enabled": True}}


@pytest.mark.parametrize("driver", get_args(DriverName))
def test_starter_values_are_valid_and_the_same_in_json(driver, saved, capsys):
    init(driver)
    values = read_given([saved(capsys.readouterr().out)])
    assert [(entry["driver"], entry["protect"]) for entry in subdomain_entries(values)] == [(driver, True)]
    init(driver, options=Options(output="json"))
    assert json.loads(capsys.readouterr().out) == values


def test_files_are_checked_together_and_the_later_wins(tmp_path):
    (first := tmp_path / "a.yaml").write_text("releases: {executors: true}\nimage: {tag: a}")
    (second := tmp_path / "b.yaml").write_text(
        "releases: {enabled: true}\nimage: {tag: b}\ntopology: {subdomains: []}"
    )
    assert read_given([first, second]) == {
        "releases": {"executors": True, "enabled": True},
        "image": {"tag": "b"},
        "topology": {"subdomains": []},
    }
    with pytest.raises(Refused, match=r"a\.yaml: releases\.executors"):
        read_given([first])


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (None, "cannot read it.*underway init"),
        ("", "it is empty.*underway init"),
        ("image: {tag: a}", "topology.subdomains: it is not given"),
        ("- a", "does not hold values"),
        ("kind: Route", "does not hold values"),
        ("a: [", "line 2"),
        ("topolgy: {}\nimgae: {}", "did you mean image.*1 more"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(saved, tmp_path, content, said):
    with pytest.raises(Refused, match=rf"values\.yaml: .*{said}"):
        read_given([tmp_path / "values.yaml" if content is None else saved(content)])


@pytest.mark.parametrize(
    ("image", "repository", "tag"),
    [
        ("underway", "underway", ""),
        ("underway:1.10", "underway", "1.10"),
        ("localhost:5000/a/underway", "localhost:5000/a/underway", ""),
        (f"example.com:5000/underway:1@{DIGEST}", "example.com:5000/underway", f"1@{DIGEST}"),
    ],
)
def test_an_image_is_split_at_its_tag(image, repository, tag):
    assert image_values(image) == {"image": {"repository": repository, "tag": tag}}


@pytest.mark.parametrize("image", ["", "a b", "https://example.com/a", "a:", "Underway", f"a@{DIGEST}"])
def test_what_is_no_image_is_refused(image):
    with pytest.raises(Refused, match="REPOSITORY"):
        image_values(image)


@pytest.mark.parametrize(
    ("given", "flag", "image", "dropped"),
    [
        (None, None, ("mine", "7"), []),
        (None, "other", ("other", ""), []),
        ({}, None, ("mine", "7"), ["routes.enabled"]),
        ({"routes": {"enabled": False}, "image": {"tag": "8"}}, None, ("mine", "8"), []),
        ({"routes": None, "image": {"repository": "b"}}, None, ("b", None), ["routes.enabled"]),
        (EARLIER, "other:9", ("other", "9"), []),
    ],
)
def test_the_image_stays_and_all_else_that_would_go_is_named(given, flag, image, dropped):
    values = next_values(EARLIER, given, image_values(flag) if flag else {})
    assert (values["image"]["repository"], values["image"].get("tag")) == image
    assert dropped_settings(EARLIER, values) == dropped


def test_the_settings_that_a_staying_sub_domain_would_lose_are_named():
    def values(*entries):
        return {"topology": {"subdomains": list(entries)}}

    s1 = {"name": "s1", "image": "a", "durability": "strict", "config": {"maxmemory": "1gb"}}
    earlier = values(s1, {"name": "s2", "clientTls": True})
    assert dropped_settings(earlier, values({"name": "s1", "image": "b"})) == [
        "s1.durability",
        "s1.config.maxmemory",
    ]
    assert dropped_settings(earlier, values(s1 | {"durability": "available"})) == []


@pytest.mark.parametrize(
    ("driver", "dropped", "weakened"),
    [
        ("valkey", {"durability": "strict"}, ["s1.durability"]),
        ("valkey", {"durability": "available", "engines": 1, "clientTls": False}, []),
        ("valkey", {"engines": 3, "clientTls": True}, ["s1.engines", "s1.clientTls"]),
        ("valkey", {"constraints": [["@zone", "UNIQUE"]]}, ["s1.constraints"]),
        ("valkey", {"config": {"appendfsync": "always", "maxmemory": "1gb"}}, ["s1.config.appendfsync"]),
        (
            "postgres",
            {"config": {"archive_command": "true", "work_mem": "8MB"}},
            ["s1.config.archive_command"],
        ),
        ("postgres", {"pool": {"enabled": True}}, ["s1.pool.enabled"]),
        ("postgres", {"resources": {"limits": {"cpu": 1}}, "protect": True}, []),
        (
            "valkey",
            {"service": {"type": "NodePort", "annotations": {"a/b": "c"}}},
            ["s1.service.annotations.a/b"],
        ),
    ],
)
def test_only_what_keeps_data_safe_needs_prune(driver, dropped, weakened):
    entry = {"name": "s1", "driver": driver}
    earlier, values = ({"topology": {"subdomains": [each]}} for each in (entry | dropped, entry))
    assert weakened_settings(earlier, values) == weakened


def test_so_do_a_clusters_gateway_and_certificates():
    earlier = {"gateway": {"type": "LoadBalancer"}, "router": {"tlsSecret": "a", "replicas": 3}}
    assert weakened_settings(earlier, {}) == ["gateway.type", "router.tlsSecret"]
