import dataclasses
import json

import pytest

from tests.router.certificates import Authority
from tests.support.site import NEW, subdomain
from underway.cli.drilling import Drill
from underway.core import Refused, Unavailable

pytestmark = pytest.mark.lab


def test_the_service_offers_tls_with_no_set_up(site):
    site.deploy(subdomain(image=NEW))
    with Drill(site.driver.NAME, dataclasses.replace(site.target(), tls=True)) as drill:
        site.switch_over()
        drill.lap()
        result = drill.finish()
    assert result.acknowledged and (result.lost, result.refused, result.errors) == (0, 0, 0), result


def test_clients_need_tls_and_a_switchover_loses_none_of_their_writes(site):
    files = {name: content.decode() for name, content in Authority().issue("s1", "s1").items()}
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "clients"}, "stringData": files}
    site.kubectl("apply", "-f", "-", stdin=json.dumps(secret))
    site.deploy(subdomain(image=NEW))
    pods = site.pod_uids()
    site.deploy(subdomain(image=NEW, clientTls=True))
    with site.losing_nothing():
        site.switch_over()
    site.deploy(
        subdomain(image=NEW, clientTls=True), values={"router": {"tlsSecret": "clients"}}, flags=["--wait"]
    )
    site.kubectl("rollout", "status", "deployment/underway-router")
    assert site.ask("connect", "s1")["tls"] is True
    with site.losing_nothing():
        site.switch_over()
    with (
        pytest.raises((Refused, Unavailable)),
        Drill(site.driver.NAME, dataclasses.replace(site.target(), tls=False)),
    ):
        pass
    assert site.pod_uids() == pods
    site.deploy(subdomain(image=NEW))
    site.kubectl("rollout", "status", "deployment/underway-router")
