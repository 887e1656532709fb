"""A release that real Helm has made is adopted, fails to upgrade, and is repaired."""

import asyncio
import json
import re

import pytest

from tests.releases.charts.stage import said
from underway.core.kube import CLAIM
from underway.lab import program

pytestmark = pytest.mark.lab

TEMPLATE = """
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], storageClassName: none, resources: {requests: {storage: 1Mi}}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {"{{ .Values.key }}": "1"}
"""
USERS = {"key": "fine", "auth": {"password": "opensesame", "on": "y"}, "big": 12345678901}


async def test_a_failed_upgrade_costs_neither_volume_nor_values(stage, tmp_path):
    async def helm(*arguments):
        process = await asyncio.create_subprocess_exec(
            program("helm", "3.19.0"), *arguments, stdout=asyncio.subprocess.PIPE
        )
        return (await process.communicate())[0]

    async def run(version, values):
        (tmp_path / "templates").mkdir(exist_ok=True)
        (tmp_path / "templates/all.yaml").write_text(TEMPLATE)
        (tmp_path / "Chart.yaml").write_text(f"apiVersion: v2\nname: app\nversion: {version}")
        (tmp_path / "given.json").write_text(json.dumps(values))
        await helm(
            "upgrade", "-i", stage.name, tmp_path, "-n", stage.namespace, "-f", tmp_path / "given.json"
        )

    await run("1.0.0", USERS)
    claim = await stage.cluster.kube.get(CLAIM, "data")
    bad = {"values": {"key": "not a key"}}
    said(await stage.upgrade(**bad), "InProgress")
    chart = await stage.chart()
    assert chart.spec["failurePolicy"] == "abort"
    assert "opensesame" not in repr(chart)

    await stage.job("2.0.0")
    await run("2.0.0", await stage.our_values())
    failed = await stage.upgrade(**bad)
    said(failed, "Failed", "helm rollback")
    assert "is invalid" in failed.log
    assert "not a key" not in failed.log
    said(await stage.upgrade("2", **bad), "Failed", "helm rollback")

    await helm(*re.search("`helm (.*)`", failed.message)[1].split())
    assert await stage.chart() is None, "its controller would undo the rollback"
    said(await stage.upgrade("2", **bad), "InProgress")

    corrected = {"version": "2.0.1", "values": {"auth": {"user": "me"}}}
    said(await stage.check(**corrected), "Pending")
    said(await stage.upgrade("2", **corrected), "InProgress")
    await run("2.0.1", await stage.our_values())
    await stage.job("2.0.1", "Complete")
    said(await stage.upgrade("2", **corrected), "Succeeded")
    values = json.loads(await helm("get", "values", stage.name, "-n", stage.namespace, "-o", "json"))
    assert values == USERS | {"auth": USERS["auth"] | {"user": "me"}}
    kept = await stage.cluster.kube.get(CLAIM, "data")
    assert (kept.metadata.uid, kept.deleting) == (claim.metadata.uid, False)
