"""How a cluster's identity is stored, followed and renewed."""

import contextlib
from datetime import UTC, datetime, timedelta

import pytest
import yaml
from cryptography import x509

from tests.support.waiting import eventually
from underway.api import Kind, Object, names
from underway.clusters.membership import (
    OwnIdentity,
    WatchedSecret,
    provide_hub_identity,
    read_authority,
    read_identity,
)
from underway.clusters.membership.stored import store_identity
from underway.core import LoopClock, Supervisor
from underway.core.kube import SECRET, Forbidden, connect
from underway.core.pki import Authority, Bearer, Signer

pytestmark = pytest.mark.lab

NOW, HUB = datetime.now(UTC), Bearer(names.HUB, names.HUB)
RBAC = "rbac.authorization.k8s.io"


async def previous(kube):
    return (await kube.get(SECRET, names.IDENTITY)).text().get(names.PREVIOUS_AUTHORITY)


async def loaded(cluster, owner):
    return await OwnIdentity.load(cluster.kube, WatchedSecret(cluster, owner, names.IDENTITY), LoopClock())


async def test_the_hook_gives_the_hub_the_names_that_it_lacks_and_only_once(cluster):
    kube = cluster.kube
    await provide_hub_identity(kube, NOW)
    await store_identity(kube, (await read_authority(kube)).identity_for(HUB, NOW))
    await provide_hub_identity(kube, NOW)
    reissued = await read_identity(kube)
    await provide_hub_identity(kube, NOW)
    assert reissued.names_services_in(kube.namespace)
    assert (await read_identity(kube), await previous(kube)) == (reissued, None)


async def test_an_agent_follows_a_new_authority_and_keeps_the_old_until_an_ordinary_renewal(cluster, owner):
    kube, old, new = cluster.kube, Authority.new(NOW), Authority.new(NOW)
    await store_identity(kube, old.identity_for(HUB, NOW, kube.namespace))
    own = await loaded(cluster, owner)
    assert own.renewal() is None

    await store_identity(kube, new.identity_for(HUB, NOW))
    await eventually(own.renewal, "a request for the missing names")
    await own.renew(new.certify(own.renewal(), HUB, NOW - timedelta(days=31)))
    renewed = await read_identity(kube)
    assert (renewed.authority, await previous(kube)) == (new.certificate, old.certificate)
    assert renewed.names_services_in(kube.namespace)

    await own.renew(new.certify(own.renewal(), HUB, NOW))
    assert await previous(kube) is None


async def test_an_agent_asks_a_hub_that_gives_no_names_only_once(cluster, owner):
    authority = Authority.new(NOW)
    await store_identity(cluster.kube, authority.identity_for(HUB, NOW))
    own = await loaded(cluster, owner)
    await own.renew(as_released(authority, own.renewal()))
    assert own.renewal() is None


async def test_an_agent_has_its_identity_with_only_the_last_release_s_rights(
    cluster, lab, tmp_path, monkeypatch
):
    kube, about = cluster.kube, {"metadata": {"name": "released"}}
    await store_identity(kube, Authority.new(NOW).identity_for(HUB, NOW))
    rule = {"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}
    await kube.create(Kind(f"{RBAC}/v1", "Role", "roles", Object), about | {"rules": [rule]})
    binding = {
        "roleRef": {"apiGroup": RBAC, "kind": "Role", "name": "released"},
        "subjects": [{"kind": "User", "name": "released"}],
    }
    await kube.create(Kind(f"{RBAC}/v1", "RoleBinding", "rolebindings", Object), about | binding)
    config = yaml.safe_load(lab.kubeconfig().read_text())
    config["users"][0]["user"]["as"] = "released"
    (tmp_path / "config").write_text(yaml.safe_dump(config))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))

    async with connect(LoopClock(), namespace=kube.namespace) as limited, Supervisor() as owner:
        stored = WatchedSecret(limited, owner, names.IDENTITY)

        async def identity():
            with contextlib.suppress(Forbidden):
                return await OwnIdentity.load(limited.kube, stored, LoopClock())

        assert (await eventually(identity, "the right to come into force")).cluster == names.HUB


def as_released(authority, request):
    """The certificate that the last release's hub answers with."""
    key, hosts = x509.load_pem_x509_csr(request.encode()).public_key(), [x509.DNSName("*.hub.underway")]
    subject = x509.Name.from_rfc4514_string("CN=hub,OU=hub")
    signer = Signer(authority.key, "CN=Underway")
    return signer.sign(key, subject, NOW, timedelta(days=90), x509.SubjectAlternativeName(hosts))
