"""The engines' own figures, and that the dashboard asks for nothing but what is exported."""

import re

import pytest
import yaml

from tests.core.metrics.sources import topology_source
from tests.core.metrics.test_metrics import scrape
from tests.masters.topology.situations import E1, E2, rollout
from tests.support.monitoring import dashboard, promtool
from underway.agent.topology_agent.impl.metrics import engine_samples
from underway.drivers import Vitals
from underway.drivers.state import DatabaseUsage, SlotUsage, Usage

HOSTILE = 'a"} 1\nunderway_forged{b="\\%s'
COUNTS = "size", "connections", "commits", "rollbacks", "deadlocks", "blocks_hit", "blocks_read"
EVERYTHING = Usage(
    **dict.fromkeys(Usage.__struct_fields__, 7)
    | {
        "databases": (DatabaseUsage(name=HOSTILE, **dict.fromkeys(COUNTS, 7)),),
        "slots": (SlotUsage("cdc", False, 4096),),
    }
)


def vitals(usage):
    return Vitals(memory_used=9, memory_limit=None, storage_failing=False, followers=0, usage=usage)


@pytest.fixture
async def exported():
    readings = [(E1, vitals(EVERYTHING)), (E2, vitals(Usage(keys=0))), ("own-e1", vitals(None))]
    return await scrape(lambda: engine_samples(readings), topology_source(rollout(["new", "new"])))


def test_names_stay_text_and_an_unknown_figure_has_no_series(exported):
    assert exported.value("database_commits_total", subdomain="s1", engine=E1, database=HOSTILE) == 7
    assert exported.value("slot_wal_bytes", engine=E1, slot="cdc") == 4096
    assert [exported.value(name, engine=E2) for name in ("engine_keys", "engine_connections")] == [0, None]
    assert not exported.find("engine_memory_bytes", engine="own-e1")
    assert "# TYPE underway_engine_commands_total counter\n" in exported.text
    assert not exported.undocumented()


@pytest.mark.programs
def test_each_query_of_the_dashboard_finds_what_is_exported(exported, tmp_path):
    promtool("check", "metrics", stdin=exported.text)
    series = [
        {"series": line.rpartition(" ")[0].replace("{", '{namespace="data",', 1), "values": "1+1x10"}
        for line in exported.text.splitlines()
        if re.match(r"underway_\w+\{", line)
    ]
    queries = [target["expr"] for panel in dashboard()["panels"] for target in panel.get("targets", ())]
    assert len(queries) > 20
    chosen = {"$namespace": "data", "$subdomain": "s1", "$__rate_interval": "5m"}
    checks = [
        {
            "expr": f"count({re.sub(r'[$][a-z_]+', lambda found: chosen[found[0]], query)}) > bool 0",
            "eval_time": "10m",
            "exp_samples": [{"labels": "{}", "value": 1}],
        }
        for query in queries
    ]
    story = {"interval": "1m", "input_series": series, "promql_expr_test": checks}
    (tmp_path / "test.yaml").write_text(yaml.dump({"tests": [story]}))
    promtool("test", "rules", tmp_path / "test.yaml")
    for variable in dashboard()["templating"]["list"]:
        assert set(re.findall(r"underway_\w+", variable["query"])) <= exported.names | {"underway_build_info"}
