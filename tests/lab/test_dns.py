import socket
import struct
from typing import Any

import pytest

from underway.lab.impl.addons.dns import answer, records

A, AAAA = 1, 28
NAMES = {"web.shop.svc.cluster.local": ["10.96.0.7"]}


def query(name: str, kind: int) -> bytes:
    labels = b"".join(bytes([len(label)]) + label.encode() for label in name.split("."))
    return struct.pack("!6H", 4711, 0x0100, 1, 0, 0, 0) + labels + struct.pack("!BHH", 0, kind, 1)


def code_and_count(reply: bytes | None) -> tuple[int, int]:
    assert reply is not None
    identity, flags, _, count = struct.unpack_from("!4H", reply)
    assert identity == 4711
    return flags & 0xF, count


def test_a_name_resolves_in_any_case() -> None:
    reply = answer(query("WEB.shop.svc.cluster.local", A), NAMES)
    assert code_and_count(reply) == (0, 1)
    assert reply is not None and socket.inet_ntoa(reply[-4:]) == "10.96.0.7"


def test_a_missing_record_type_is_not_a_missing_name() -> None:
    assert code_and_count(answer(query("web.shop.svc.cluster.local", AAAA), NAMES)) == (0, 0)
    assert code_and_count(answer(query("web.other.svc.cluster.local", A), NAMES)) == (3, 0)


def test_a_reply_fits_in_a_datagram() -> None:
    reply = answer(query("many", A), {"many": [f"10.0.0.{n}" for n in range(100)]})
    assert reply is not None and len(reply) <= 512


@pytest.mark.parametrize("junk", [b"", b"\0" * 12, query("web", A)[:-2], b"\0" * 12 + b"\x01\xff\0\0\1\0\1"])
def test_junk_gets_no_reply(junk: bytes) -> None:
    assert answer(junk, NAMES) is None


def test_a_headless_service_names_its_ready_pods() -> None:
    def service(name: str, address: str) -> dict[str, Any]:
        return {"metadata": {"name": name, "namespace": "shop"}, "spec": {"clusterIP": address}}

    def endpoints(name: str) -> dict[str, Any]:
        return {
            "metadata": {"namespace": "shop", "labels": {"kubernetes.io/service-name": name}},
            "addressType": "IPv4",
            "endpoints": [
                {"addresses": ["10.201.1.2"], "hostname": "db-0", "conditions": {"ready": True}},
                {"addresses": ["10.201.2.2"], "hostname": "db-1", "conditions": {"ready": False}},
            ],
        }

    assert records(
        [service("web", "10.96.0.7"), service("db", "None")], [endpoints("web"), endpoints("db")]
    ) == {
        "web.shop.svc.cluster.local": ["10.96.0.7"],
        "db.shop.svc.cluster.local": ["10.201.1.2"],
        "db-0.db.shop.svc.cluster.local": ["10.201.1.2"],
    }
