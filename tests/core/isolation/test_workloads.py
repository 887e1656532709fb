"""The roles' Deployments, in the real API server."""

import pytest

from tests.core.kube.conftest import cluster, owner  # noqa: F401
from tests.support.own_pod import GivenOwnPod
from underway.core.isolation import ROLE_LABELS, Owner, RolePods, RoleWorkloads
from underway.core.kube import DEPLOYMENT, SECRET

pytestmark = pytest.mark.lab


async def test_a_role_gets_a_new_pod_spec_though_its_image_is_up_to_date(cluster, owner):  # noqa: F811
    secret = await cluster.kube.create(SECRET, {"metadata": {"name": "s1"}})
    present = await cluster.store(owner, DEPLOYMENT, ROLE_LABELS)

    async def generation_after_a_start(*arguments):
        workloads = RoleWorkloads(present, RolePods("default", GivenOwnPod()), "masters")
        await workloads.match(Owner("s1", SECRET.reference(secret)), {"role-s1": (0, arguments)})
        return (await cluster.kube.get(DEPLOYMENT, "role-s1")).metadata.generation

    first = await generation_after_a_start("old")
    assert await generation_after_a_start("old") == first
    assert await generation_after_a_start("new") > first
