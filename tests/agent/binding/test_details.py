"""What a Binding's Secret says about TLS."""

import pytest

from underway.agent.binding.impl.secrets import _details
from underway.drivers import all_drivers


@pytest.mark.parametrize(
    ("name", "tls", "kind", "uri", "sslmode"),
    [
        ("valkey", False, "redis", "redis://default:p@s1:1/0", None),
        ("valkey", True, "redis", "rediss://default:p@s1:1/0", None),
        ("postgres", False, "postgresql", "postgresql://app:p@s1:1/app", None),
        ("postgres", True, "postgresql", "postgresql://app:p@s1:1/app?sslmode=require", "require"),
        ("custom", True, "custom", None, None),
    ],
)
def test_the_details_ask_for_tls_in_the_drivers_own_way(name, tls, kind, uri, sslmode):
    driver = all_drivers()[name]
    details = _details(driver.login({"password": "p"}), "s1", 1, driver.capabilities if tls else None)
    assert (details["type"], details.get("uri"), details.get("sslmode")) == (kind, uri, sslmode)
