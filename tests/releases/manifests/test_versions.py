"""The order of versions, and the steps that are refused."""

from itertools import pairwise

import pytest

from underway.releases.manifests import kubernetes_objection, os_objection, version_key


def test_the_order_is_semvers():
    previews = ["1.0.0-2", "1.0.0-10", "1.0.0-a", "1.0.0-a.1", "1.0.0-a.b", "1.0.0-rc.1"]
    rising = ["0", "0.9", *previews, "1", "v1.0.0.1", "1.2", "1.10", "2026.01"]
    assert all(version_key(low) < version_key(high) for low, high in pairwise(rising))
    assert version_key("v1.2.0+b") == version_key("1.2+a")


@pytest.mark.parametrize("text", ["", "latest", "1.", "1.x", "^1.2", "1.2\n", "1-", "\u0661", "1" * 5000])
def test_other_text_is_no_version(text):
    assert version_key(text) is None


@pytest.mark.parametrize(
    ("present", "wanted", "objection"),
    [
        ("v1.36.0+k3s1", "v1.26.9+k3s1", "downgrade"),
        ("v1.36.0+k3s1", "v1.38.0+k3s1", "go to 1.37 first"),
        ("v1.36.2", "v1.36.1", "downgrade"),
        ("v1.36.0", "v1.36.0-rc1", "downgrade"),
        ("v1.36.0", "v2.0.0", "major"),
        ("v1.35.0+rke2r10", "v1.35.0+rke2r9", "downgrade"),
        ("v1.35.0+rke2r1", "v1.35.1+k3s1", "from rke2 to k3s"),
        ("", "v1.35.0", "'' is not a version"),
        ("v1.35.0+rke2r1", "v1.35.0+rke2r2", None),
        ("v1.35.0+rke2r3", "v1.35.1+rke2r1", None),
        ("v1.35.0-rke2r1", "v1.35.0+rke2r1", None),
        ("v1.35.0+rke2r1", "v1.35.0", None),
        ("1.33.4", "v1.34.3+rke2r1", None),
        ("1.9", "1.10.0", None),
    ],
)
def test_steps_of_kubernetes(present, wanted, objection):
    found = kubernetes_objection(present, wanted)
    assert objection in found if objection else found is None


@pytest.mark.parametrize(
    ("present", "wanted", "refused"),
    [
        ("oci://a.test:5000/os:6.10", "a.test:5000/os:6.9", True),
        ("a.test/os:16.0-2.10", f"a.test/os:16.0-2.9@sha256:{'0' * 64}", True),
        ("a.test/os:16.0", "a.test/os:16.0-rc1", True),
        ("a.test/os:16.0", "a.test/os:16.0-2.9", False),
        ("a.test/os:6.9", "a.test/os:6.10", False),
        ("a.test/os:6.9", "a.test/os:6.9", False),
        ("a.test/os:6.9", "a.test/other:1", False),
        ("a.test/os:latest", "a.test/os:1", False),
        ("raw:///disk", "a.test/os:1", False),
    ],
)
def test_steps_of_the_os(present, wanted, refused):
    assert bool(os_objection(present, wanted)) == refused
